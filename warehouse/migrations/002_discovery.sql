ALTER TABLE store.repos ADD COLUMN track VARCHAR;
ALTER TABLE store.repos ADD COLUMN judged_by VARCHAR;
ALTER TABLE store.repos ADD COLUMN github_id VARCHAR;
ALTER TABLE store.repos ADD COLUMN checked_at TIMESTAMPTZ;
ALTER TABLE store.repos ADD COLUMN swept_at TIMESTAMPTZ;
ALTER TABLE store.repos ADD COLUMN swept_to TIMESTAMPTZ;
ALTER TABLE store.candidates ADD COLUMN screened BOOLEAN DEFAULT false;
ALTER TABLE store.candidates ADD COLUMN stored_at TIMESTAMPTZ DEFAULT TIMESTAMPTZ '1970-01-01 00:00:00+00';
ALTER TABLE store.tasks ADD COLUMN component VARCHAR;
ALTER TABLE store.tasks ADD COLUMN kind VARCHAR;
-- From here on, `tracked` means that the schedule sweeps it.
UPDATE store.repos SET status = 'named' WHERE status = 'tracked';

CREATE TABLE store.archive_hours (
    hour TIMESTAMPTZ NOT NULL,
    status VARCHAR NOT NULL,
    events BIGINT NOT NULL,
    merged_prs BIGINT NOT NULL,
    bad_lines BIGINT NOT NULL,
    whole BOOLEAN NOT NULL,
    reason VARCHAR NOT NULL
);

CREATE TABLE store.hints (
    hour TIMESTAMPTZ NOT NULL,
    repo VARCHAR NOT NULL,
    score DOUBLE NOT NULL,
    stored_at TIMESTAMPTZ NOT NULL
);

CREATE TABLE store.llm_calls (
    call_id VARCHAR NOT NULL,
    called_at TIMESTAMPTZ NOT NULL,
    subject VARCHAR NOT NULL,
    instance_id VARCHAR,
    purpose VARCHAR NOT NULL,
    model VARCHAR NOT NULL,
    input_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    cost_usd DOUBLE NOT NULL,
    seconds DOUBLE NOT NULL,
    problem VARCHAR
);

CREATE TABLE store.judgements (
    subject VARCHAR NOT NULL,
    question VARCHAR NOT NULL,
    answer VARCHAR,
    votes VARCHAR[] NOT NULL,
    reason VARCHAR NOT NULL,
    judged_by VARCHAR NOT NULL
);

CREATE VIEW archive_hours AS FROM store.archive_hours;
CREATE VIEW llm_calls AS FROM store.llm_calls;
CREATE VIEW judgements AS FROM store.judgements;
CREATE OR REPLACE VIEW tasks AS FROM store.tasks;
CREATE OR REPLACE VIEW candidates AS
    SELECT c.* EXCLUDE (stored_at) REPLACE (coalesce(calls.cost_usd, 0) AS cost_usd)
    FROM store.candidates AS c
    LEFT JOIN (SELECT instance_id, sum(cost_usd) AS cost_usd FROM store.llm_calls GROUP BY 1) AS calls
    USING (instance_id);
CREATE OR REPLACE VIEW repos AS
    SELECT r.* REPLACE (coalesce(r.language, c.language) AS language)
    FROM store.repos AS r
    LEFT JOIN (SELECT repo, mode(language) AS language FROM store.candidates GROUP BY repo) AS c
    USING (repo);
