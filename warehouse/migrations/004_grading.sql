ALTER TABLE store.candidates ADD COLUMN issue_opened_at TIMESTAMPTZ;
ALTER TABLE store.tasks ADD COLUMN issue_opened_at TIMESTAMPTZ;

CREATE TABLE store.grades (
    model VARCHAR NOT NULL,
    run VARCHAR NOT NULL,
    instance_id VARCHAR NOT NULL,
    status VARCHAR NOT NULL,
    reason VARCHAR NOT NULL,
    failed_tests VARCHAR[] NOT NULL,
    broken_tests VARCHAR[] NOT NULL,
    left_out VARCHAR[] NOT NULL,
    compile_errors VARCHAR[] NOT NULL,
    file_recall DOUBLE,
    function_recall DOUBLE,
    equivalent BOOLEAN,
    judged_by VARCHAR,
    judge_reason VARCHAR NOT NULL,
    cost_usd DOUBLE,
    input_tokens BIGINT,
    output_tokens BIGINT,
    seconds DOUBLE NOT NULL,
    graded_at TIMESTAMPTZ NOT NULL,
    track VARCHAR NOT NULL,
    category VARCHAR,
    patch_lines BIGINT NOT NULL,
    issue_days DOUBLE,
    merged_at TIMESTAMPTZ NOT NULL,
    digest VARCHAR NOT NULL,
    task_digest VARCHAR NOT NULL,
    patch VARCHAR NOT NULL,
    log VARCHAR NOT NULL
);

CREATE TABLE store.published (local_image VARCHAR NOT NULL, image VARCHAR NOT NULL);

CREATE TABLE store.rechecks (
    instance_id VARCHAR NOT NULL,
    checked_at TIMESTAMPTZ NOT NULL,
    outcome VARCHAR NOT NULL,
    reason VARCHAR NOT NULL
);

CREATE VIEW grades AS SELECT *, status = 'resolved' AS resolved FROM store.grades;
CREATE VIEW rechecks AS FROM store.rechecks;
-- A task whose recipe changes has another local tag, and so loses its published name.
CREATE OR REPLACE VIEW tasks AS
    SELECT t.* REPLACE (
        coalesce(p.image, t.image) AS image, coalesce(p.image, t.image_name) AS image_name
    )
    FROM store.tasks AS t LEFT JOIN store.published AS p ON p.local_image = t.image;
CREATE OR REPLACE VIEW candidates AS
    SELECT c.* EXCLUDE (stored_at) REPLACE (coalesce(calls.cost_usd, 0) AS cost_usd)
    FROM store.candidates AS c
    LEFT JOIN (SELECT instance_id, sum(cost_usd) AS cost_usd FROM store.llm_calls GROUP BY 1) AS calls
    USING (instance_id);
