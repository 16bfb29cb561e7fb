"""Which files the user has agreed to send to which host."""

VERSION_7 = """
    -- By the repositories' ids, so that another machine or clone under an old name inherits nothing.
    CREATE TABLE file_agreements (
        host TEXT NOT NULL,
        repository_id TEXT NOT NULL,
        source_host TEXT NOT NULL,
        source_id TEXT NOT NULL,
        paths BLOB NOT NULL,
        PRIMARY KEY (host, repository_id)
    ) STRICT, WITHOUT ROWID;
"""
