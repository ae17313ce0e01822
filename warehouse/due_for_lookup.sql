-- The repositories to look up on GitHub next.
-- $1: lookups per clock hour. $2: the days for which a decision stands.
WITH hinted AS (
    SELECT lower(repo) AS key, max(repo) AS repo, sum(score) AS score FROM store.hints GROUP BY 1
),
pool AS (
    SELECT r.* REPLACE (
               coalesce(r.repo, h.repo) AS repo,
               coalesce(r.discovered_by, 'events') AS discovered_by,
               coalesce(r.status, 'waiting') AS status,
               coalesce(r.reason, '') AS reason
           ),
           h.score
    FROM store.repos AS r FULL JOIN hinted AS h ON lower(r.repo) = h.key
),
due AS (
    SELECT *, row_number() OVER (
        PARTITION BY discovered_by = 'events'
        ORDER BY checked_at NULLS FIRST, discovered_by = 'search', score DESC NULLS LAST, repo
    ) AS place
    FROM pool
    WHERE (wanted IS NULL OR status = 'tracked') AND CASE status
        WHEN 'waiting' THEN checked_at IS NULL OR checked_at
            < if(judged_by IS NULL, date_trunc('hour', now()), now() - INTERVAL 1 DAY)
        WHEN 'tracked' THEN epoch(now()) - epoch(checked_at) > $2 * 86400
        WHEN 'refused' THEN epoch(now()) - epoch(checked_at) > $2 * 86400
            AND (discovered_by <> 'events' OR score IS NOT NULL)
        ELSE false
    END
)
-- Events are the weakest signal and never run out, so they get one place in four.
SELECT * EXCLUDE (score, place) FROM due
ORDER BY place * if(discovered_by = 'events', 3, 1), discovered_by = 'events'
LIMIT greatest(0, $1 - (SELECT count(*) FROM store.repos WHERE checked_at >= date_trunc('hour', now())))
