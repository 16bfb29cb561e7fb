"""Which tasks an agent started, and what it has had typed."""

VERSION_5 = """
    CREATE TABLE subtasks (
        task_id TEXT PRIMARY KEY REFERENCES tasks ON DELETE CASCADE,
        ancestors TEXT NOT NULL,  -- ids as JSON, the parent's first. They are all here, since any may be erased.
        family TEXT NOT NULL,  -- what the limits count by: the first ancestor's id, or the project's
        request TEXT NOT NULL  -- a digest of what was asked for
    ) STRICT, WITHOUT ROWID;
    CREATE INDEX subtasks_by_family ON subtasks (family);

    CREATE TABLE agent_requests (
        task_id TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
        request TEXT NOT NULL,  -- a digest
        process_id TEXT NOT NULL,  -- that it starts, or types into
        is_done INTEGER NOT NULL DEFAULT 0,
        PRIMARY KEY (task_id, request)
    ) STRICT, WITHOUT ROWID;
    CREATE INDEX agent_requests_by_process ON agent_requests (process_id);
"""
