"""The tables of automations."""

from stead.desktopnode.storage.schema.core import journalled

VERSION_1 = (
    """
    CREATE TABLE automations (
        id TEXT PRIMARY KEY,
        project_id TEXT NOT NULL REFERENCES projects,
        name TEXT NOT NULL,
        host TEXT NOT NULL,
        schedule TEXT NOT NULL,
        time_zone TEXT NOT NULL,
        command BLOB NOT NULL,
        base TEXT,
        next_run_at REAL,  -- NULL while paused. Whoever moves it on has claimed that occurrence.
        created_at REAL NOT NULL,
        deleted_at REAL
    ) STRICT;
    CREATE UNIQUE INDEX automation_names ON automations (project_id, name);

    CREATE TABLE runs (
        id TEXT PRIMARY KEY,  -- also its process's
        automation_id TEXT NOT NULL REFERENCES automations ON DELETE CASCADE,
        number INTEGER NOT NULL,
        cause TEXT NOT NULL,
        status TEXT NOT NULL,
        host TEXT NOT NULL,
        due_at REAL,
        started_at REAL NOT NULL,
        ended_at REAL,
        task_name TEXT,
        task_id TEXT,
        process_id TEXT,
        exit_code INTEGER,
        error BLOB,
        UNIQUE (automation_id, number)
    ) STRICT;
    CREATE INDEX open_runs ON runs (automation_id) WHERE ended_at IS NULL;
    -- Apart from the runs, so that a renewal is no change to tell of.
    CREATE TABLE run_leases (
        run_id TEXT PRIMARY KEY REFERENCES runs ON DELETE CASCADE, until REAL NOT NULL
    ) STRICT, WITHOUT ROWID;
    """
    + journalled("automations", "automation")
    + journalled("runs", "run")
)
