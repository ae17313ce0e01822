-- One row for each task that was chosen for a run. Without a prediction, patch_digest is null.
CREATE TABLE store.submissions (
    model VARCHAR NOT NULL,
    run VARCHAR NOT NULL,
    instance_id VARCHAR NOT NULL,
    patch_digest VARCHAR
);
