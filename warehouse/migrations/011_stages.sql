-- How long each stage of a candidate's last attempt took. `position` is the order of the stages.
CREATE TABLE store.stages (
    instance_id VARCHAR NOT NULL,
    position INTEGER NOT NULL,
    stage VARCHAR NOT NULL,
    started_at TIMESTAMPTZ NOT NULL,
    seconds DOUBLE NOT NULL,
    cpu_seconds DOUBLE NOT NULL
);

CREATE VIEW stages AS SELECT * EXCLUDE (position) FROM store.stages;
