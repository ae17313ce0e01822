-- A person's word on a task. It outlives the task's row, and is copied into each new one.
CREATE TABLE store.reviews (
    instance_id VARCHAR NOT NULL,
    review VARCHAR,
    review_reason VARCHAR,
    reviewed_statement VARCHAR,
    problem_statement VARCHAR NOT NULL
);
ALTER TABLE store.tasks ADD COLUMN review VARCHAR;
ALTER TABLE store.tasks ADD COLUMN review_reason VARCHAR;
ALTER TABLE store.tasks ADD COLUMN reviewed_statement VARCHAR;

CREATE OR REPLACE VIEW tasks AS
    SELECT t.* REPLACE (
        coalesce(p.image, t.image) AS image, coalesce(p.image, t.image_name) AS image_name
    )
    FROM store.tasks AS t LEFT JOIN store.published AS p ON p.local_image = t.image;

-- True after `track`, and false after `untrack`.
ALTER TABLE store.repos ADD COLUMN wanted BOOLEAN;

CREATE OR REPLACE VIEW repos AS
    SELECT r.* REPLACE (coalesce(r.language, c.language) AS language)
    FROM store.repos AS r
    LEFT JOIN (SELECT repo, mode(language) AS language FROM store.candidates GROUP BY repo) AS c
    USING (repo);

-- It stays null for a stored grade with failed tests, as the grade does not say which kind they are.
ALTER TABLE store.grades ADD COLUMN graded_reward DOUBLE;
UPDATE store.grades SET graded_reward = (status = 'resolved')::INTEGER
WHERE status <> 'error' AND len(failed_tests) = 0;

CREATE OR REPLACE VIEW grades AS SELECT *, status = 'resolved' AS resolved FROM store.grades;

-- One row for each form that a task has had.
CREATE VIEW store.solve_rates AS
    SELECT instance_id, task_digest, count(*) AS attempts,
           count(*) FILTER (status = 'resolved') AS resolved,
           avg((status = 'resolved')::INTEGER) AS solve_rate,
           avg(graded_reward) AS graded_reward, max(graded_at) AS graded_at
    FROM store.grades WHERE status <> 'error' AND model <> 'gold' GROUP BY 1, 2;

CREATE VIEW solve_rates AS
    SELECT * EXCLUDE (task_digest, graded_at) FROM store.solve_rates
    QUALIFY row_number() OVER (PARTITION BY instance_id ORDER BY graded_at DESC) = 1;
