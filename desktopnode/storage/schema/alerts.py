"""Which events that need a person have been announced."""

VERSION_4 = """
    CREATE TABLE alerts (
        process_id TEXT NOT NULL,
        state TEXT NOT NULL,
        since REAL NOT NULL,  -- on its host's clock
        claimed_at REAL NOT NULL,
        PRIMARY KEY (process_id, state, since)
    ) STRICT, WITHOUT ROWID;
    CREATE INDEX alerts_by_age ON alerts (claimed_at);
"""
