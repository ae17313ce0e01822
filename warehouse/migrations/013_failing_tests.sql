-- It is null for the tasks that are stored already, as nothing recorded it.
ALTER TABLE store.tasks ADD COLUMN failing_tests VARCHAR[];

CREATE OR REPLACE VIEW tasks AS
    SELECT t.* REPLACE (
        coalesce(p.image, t.image) AS image, coalesce(p.image, t.image_name) AS image_name
    )
    FROM store.tasks AS t LEFT JOIN store.published AS p ON p.local_image = t.image;
