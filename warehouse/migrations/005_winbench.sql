CREATE TABLE store.winbench_samples (
    run VARCHAR NOT NULL,
    purpose VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    task VARCHAR NOT NULL,
    task_group VARCHAR NOT NULL,
    family VARCHAR NOT NULL,
    split VARCHAR NOT NULL,
    sample BIGINT NOT NULL,
    compiles BOOLEAN NOT NULL,
    lints BIGINT,
    passed BOOLEAN NOT NULL,
    reason VARCHAR NOT NULL,
    code VARCHAR NOT NULL,
    log VARCHAR NOT NULL
);

CREATE VIEW winbench_samples AS FROM store.winbench_samples;
