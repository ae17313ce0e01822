-- A pairs file could give the year 1, which programs write for "no date", and which cannot be read back.
UPDATE store.candidates SET issue_opened_at = NULL WHERE year(issue_opened_at) NOT BETWEEN 1971 AND 9000;
UPDATE store.tasks SET issue_opened_at = NULL WHERE year(issue_opened_at) NOT BETWEEN 1971 AND 9000;
