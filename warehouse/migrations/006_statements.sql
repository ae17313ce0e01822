ALTER TABLE store.tasks ADD COLUMN original_statement VARCHAR;
ALTER TABLE store.tasks ADD COLUMN repairs VARCHAR[] DEFAULT [];
UPDATE store.tasks SET original_statement = problem_statement;

ALTER TABLE store.candidates ADD COLUMN patch_id VARCHAR;
ALTER TABLE store.candidates ADD COLUMN reverted_by VARCHAR;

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
