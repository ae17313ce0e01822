"""DuckDB: migrations, the spool, queries and releases."""
