"""Getting a fix an environment: a cached one, a new one, or a repaired one."""
