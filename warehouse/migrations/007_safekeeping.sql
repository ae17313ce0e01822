-- The releases that this warehouse has published, or is known to be as new as.
CREATE TABLE store.releases (version VARCHAR NOT NULL);

-- The version of the upgrade that each task has been through.
CREATE TABLE store.upgraded (instance_id VARCHAR NOT NULL, version VARCHAR NOT NULL);

-- A candidate as it was before a retry, as JSON, until the retry has a result.
CREATE TABLE store.before_retry (instance_id VARCHAR NOT NULL, candidate VARCHAR NOT NULL);

-- When a retry last ended in an error, which left the earlier outcome in place.
CREATE TABLE store.failed_retries (instance_id VARCHAR NOT NULL, failed_at TIMESTAMPTZ NOT NULL);

-- The days on which a task's recipe has failed to build, since it last built.
CREATE TABLE store.failed_builds (instance_id VARCHAR NOT NULL, day DATE NOT NULL);

-- Where the home lay when the paths in store.candidates.clone were last put right.
CREATE TABLE store.home (path VARCHAR NOT NULL);

ALTER TABLE store.rechecks ADD COLUMN withdrawn BOOLEAN;
UPDATE store.rechecks SET withdrawn = outcome NOT IN ('verified', 'error');
CREATE OR REPLACE VIEW rechecks AS FROM store.rechecks;
