-- The views are what users query. The tables behind them may change.
CREATE TABLE store.repos (
    repo VARCHAR NOT NULL,
    language VARCHAR,
    stars BIGINT,
    discovered_by VARCHAR NOT NULL,
    status VARCHAR NOT NULL,
    reason VARCHAR NOT NULL
);

CREATE TABLE store.candidates (
    instance_id VARCHAR NOT NULL,
    repo VARCHAR NOT NULL,
    pull_number BIGINT,
    base_commit VARCHAR NOT NULL,
    fix_commit VARCHAR NOT NULL,
    outcome VARCHAR NOT NULL,
    reason VARCHAR NOT NULL,
    env_built BOOLEAN NOT NULL,
    seconds DOUBLE NOT NULL,
    cost_usd DOUBLE NOT NULL,
    language VARCHAR,
    merged_at TIMESTAMPTZ,
    issue_numbers BIGINT[] NOT NULL,
    problem_statement VARCHAR NOT NULL,
    statement_source VARCHAR NOT NULL,
    flaky_tests VARCHAR[] NOT NULL,
    clone VARCHAR NOT NULL,
    dockerfile VARCHAR
);

CREATE TABLE store.tasks (
    instance_id VARCHAR NOT NULL,
    repo VARCHAR NOT NULL,
    base_commit VARCHAR NOT NULL,
    fix_commit VARCHAR NOT NULL,
    pull_number BIGINT,
    issue_numbers BIGINT[] NOT NULL,
    problem_statement VARCHAR NOT NULL,
    hints_text VARCHAR NOT NULL,
    patch VARCHAR NOT NULL,
    test_patch VARCHAR NOT NULL,
    FAIL_TO_PASS VARCHAR[] NOT NULL,
    PASS_TO_PASS VARCHAR[] NOT NULL,
    version VARCHAR NOT NULL,
    created_at VARCHAR NOT NULL,
    environment_setup_commit VARCHAR NOT NULL,
    image VARCHAR NOT NULL,
    image_name VARCHAR NOT NULL,
    eval_script VARCHAR NOT NULL,
    log_parser VARCHAR NOT NULL,
    eval_type VARCHAR NOT NULL,
    language VARCHAR NOT NULL,
    track VARCHAR NOT NULL,
    dockerfile VARCHAR NOT NULL,
    statement_source VARCHAR NOT NULL,
    test_origin VARCHAR NOT NULL,
    failure_kind VARCHAR NOT NULL,
    flags VARCHAR[] NOT NULL,
    interface VARCHAR[] NOT NULL,
    test_strength DOUBLE,
    category VARCHAR,
    judged_by VARCHAR NOT NULL,
    license VARCHAR,
    merged_at TIMESTAMPTZ NOT NULL,
    patch_files BIGINT NOT NULL,
    patch_hunks BIGINT NOT NULL,
    patch_lines BIGINT NOT NULL,
    test_patch_lines BIGINT NOT NULL
);

CREATE TABLE store.logs (
    instance_id VARCHAR NOT NULL,
    position INTEGER NOT NULL,
    step VARCHAR NOT NULL,
    text VARCHAR NOT NULL
);

CREATE VIEW candidates AS FROM store.candidates;
CREATE VIEW tasks AS FROM store.tasks;
CREATE VIEW logs AS FROM store.logs;
CREATE VIEW repos AS
    SELECT r.* REPLACE (coalesce(r.language, c.language) AS language)
    FROM store.repos AS r
    LEFT JOIN (SELECT repo, mode(language) AS language FROM store.candidates GROUP BY repo) AS c
    USING (repo);
