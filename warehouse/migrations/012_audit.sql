-- `variants_tried` is null for the tasks that are stored already, which keeps them out of `audited`.
ALTER TABLE store.tasks ADD COLUMN variants_tried BIGINT;
ALTER TABLE store.tasks ADD COLUMN flaky_tests VARCHAR[] DEFAULT [];
ALTER TABLE store.tasks ADD COLUMN findings STRUCT(
    flag VARCHAR, reason VARCHAR, cured BOOLEAN, requirement VARCHAR, ungraded VARCHAR[],
    added_test VARCHAR, judged_by VARCHAR
)[] DEFAULT [];
ALTER TABLE store.tasks ADD COLUMN rewritten_statement VARCHAR;

UPDATE store.tasks AS t SET flaky_tests = c.flaky_tests
FROM store.candidates AS c WHERE c.instance_id = t.instance_id AND len(c.flaky_tests) > 0;

CREATE OR REPLACE VIEW tasks AS
    SELECT t.* REPLACE (
        coalesce(p.image, t.image) AS image, coalesce(p.image, t.image_name) AS image_name
    )
    FROM store.tasks AS t LEFT JOIN store.published AS p ON p.local_image = t.image;
