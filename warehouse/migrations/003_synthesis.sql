ALTER TABLE store.candidates ADD COLUMN tried_by VARCHAR;

CREATE OR REPLACE VIEW candidates AS
    SELECT c.* EXCLUDE (stored_at) REPLACE (coalesce(calls.cost_usd, 0) AS cost_usd)
    FROM store.candidates AS c
    LEFT JOIN (SELECT instance_id, sum(cost_usd) AS cost_usd FROM store.llm_calls GROUP BY 1) AS calls
    USING (instance_id);
