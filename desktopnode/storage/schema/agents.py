"""What ties conversations and automations to agents."""

VERSION_6 = """
    ALTER TABLE conversations ADD COLUMN of_agent INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE conversations ADD COLUMN agent TEXT;
    ALTER TABLE conversations ADD COLUMN session_id TEXT;
    ALTER TABLE automations ADD COLUMN agent TEXT;
    ALTER TABLE automations ADD COLUMN prompt TEXT;

    CREATE TABLE carriers (
        process_id TEXT PRIMARY KEY,
        conversation_id TEXT NOT NULL REFERENCES conversations (id) ON DELETE CASCADE,
        prompt TEXT,  -- until the host is known to have the process; then it is a message
        heard INTEGER NOT NULL DEFAULT 0,  -- the host's number for the last message that was imported
        echoes TEXT NOT NULL DEFAULT '',  -- digests of what Stead said to it, which it may yet report
        requests TEXT NOT NULL DEFAULT ''  -- the ids of the latest sends, so that a repeat adds no message
    ) STRICT, WITHOUT ROWID;
    CREATE INDEX carriers_by_conversation ON carriers (conversation_id);
"""

VERSION_8 = """
    -- Its command is one that was given to run, such as that of `stead new`, and so has no placeholders.
    ALTER TABLE conversations ADD COLUMN is_verbatim INTEGER NOT NULL DEFAULT 0;
"""
