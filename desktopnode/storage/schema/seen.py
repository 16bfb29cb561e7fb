"""Which finished and failed marks the user has seen."""

_ANNOUNCE = """
    INSERT INTO journal (topic, host, id) SELECT 'resource:process', host, id FROM mirror
    WHERE host IN (SELECT name FROM hosts) AND id = new.process_id;
"""

VERSION_3 = f"""
    -- A row outlasts the mirror's, since a process goes to the trash with its worktree and comes back with it.
    CREATE TABLE seen (
        process_id TEXT PRIMARY KEY,
        since REAL NOT NULL,  -- of the mark, on its host's clock
        seen_at REAL NOT NULL
    ) STRICT, WITHOUT ROWID;
    CREATE TRIGGER seen_insert AFTER INSERT ON seen BEGIN {_ANNOUNCE} END;
    CREATE TRIGGER seen_update AFTER UPDATE ON seen BEGIN {_ANNOUNCE} END;
"""
