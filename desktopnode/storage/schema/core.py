"""The tables of hosts, the mirror, projects, tasks and bindings, and the journal that tells of changes to them."""


def journalled(table: str, topic: str, id_column: str = "id") -> str:
    """Triggers write the journal, so that no writer in any process can forget to."""
    return "".join(
        f"""CREATE TRIGGER {table}_{event.lower()} AFTER {event} ON {table} BEGIN
            INSERT INTO journal (topic, id) VALUES ('{topic}', {row}.{id_column});
        END;"""
        for event, row in (("INSERT", "new"), ("UPDATE", "new"), ("DELETE", "old"))
    )


VERSION_1 = (
    """
    CREATE TABLE journal (seq INTEGER PRIMARY KEY, topic TEXT NOT NULL, host TEXT, id TEXT NOT NULL) STRICT;
    CREATE TRIGGER journal_trim AFTER INSERT ON journal WHEN new.seq % 1000 = 0 BEGIN
        DELETE FROM journal WHERE seq <= new.seq - 10000;
    END;

    CREATE TABLE hosts (
        name TEXT PRIMARY KEY,
        registry_id TEXT,
        epoch TEXT,
        revision INTEGER NOT NULL DEFAULT 0,
        seen_at REAL,  -- when the mirror was last known to be current
        forgotten INTEGER NOT NULL DEFAULT 0  -- kept, so that a broker's grant does not bring it back unasked
    ) STRICT;
    CREATE TRIGGER hosts_insert AFTER INSERT ON hosts BEGIN
        INSERT INTO journal (topic, host, id) VALUES ('host', new.name, new.name);
    END;
    CREATE TRIGGER hosts_forget AFTER UPDATE OF forgotten ON hosts WHEN new.forgotten != old.forgotten BEGIN
        INSERT INTO journal (topic, host, id) VALUES ('host', new.name, new.name);
    END;

    CREATE TABLE looked (host TEXT NOT NULL, scope TEXT NOT NULL, PRIMARY KEY (host, scope)) STRICT, WITHOUT ROWID;

    CREATE TABLE mirror (
        host TEXT NOT NULL,
        id TEXT NOT NULL,
        -- Observed: only sync writes these, once the host has listed the row.
        kind TEXT NOT NULL,
        scope TEXT NOT NULL,
        body BLOB NOT NULL,
        outcome BLOB,
        listing TEXT NOT NULL DEFAULT 'listed',
        -- The desktop's own. A row with an attempt is a tombstone.
        wanted_at REAL,
        delete_verb TEXT,
        delete_body BLOB,
        attempt TEXT,
        reply_outcome BLOB,
        untracked INTEGER NOT NULL DEFAULT 0,
        UNIQUE (host, id)
    ) STRICT;
    CREATE INDEX mirror_by_kind ON mirror (kind, host, scope);
    CREATE INDEX mirror_unlisted ON mirror (host, scope) WHERE listing = 'unlisted';
    CREATE INDEX mirror_tombstones ON mirror (host, scope) WHERE attempt IS NOT NULL;
    CREATE TRIGGER mirror_insert AFTER INSERT ON mirror BEGIN
        INSERT INTO journal (topic, host, id) VALUES ('resource:' || new.kind, new.host, new.id);
    END;
    CREATE TRIGGER mirror_update AFTER UPDATE ON mirror BEGIN
        INSERT INTO journal (topic, host, id) VALUES ('resource:' || new.kind, new.host, new.id);
    END;
    CREATE TRIGGER mirror_delete AFTER DELETE ON mirror BEGIN
        INSERT INTO journal (topic, host, id) VALUES ('resource:' || old.kind, old.host, old.id);
    END;
    -- The scope is named too, since its own tombstone waits for those inside it.
    CREATE TRIGGER mirror_tombstone AFTER UPDATE OF attempt ON mirror WHEN new.attempt IS NOT old.attempt BEGIN
        INSERT INTO journal (topic, host, id)
        VALUES ('tombstone', new.host, new.id), ('tombstone', new.host, new.scope);
    END;

    -- A deleted owner's bindings stay, inactive, so that a restore can find their way back.
    CREATE TABLE bindings (
        owner_id TEXT NOT NULL,
        host TEXT NOT NULL,
        resource_id TEXT NOT NULL,
        active INTEGER NOT NULL DEFAULT 1,
        UNIQUE (owner_id, host, resource_id)
    ) STRICT;
    CREATE INDEX bindings_by_resource ON bindings (host, resource_id);
    CREATE TRIGGER bindings_left AFTER DELETE ON bindings BEGIN
        INSERT INTO journal (topic, host, id) VALUES ('bound', old.host, old.resource_id);
    END;
    CREATE TRIGGER bindings_moved AFTER UPDATE OF resource_id ON bindings BEGIN
        INSERT INTO journal (topic, host, id) VALUES ('bound', old.host, old.resource_id);
    END;

    -- Where a deleted project's repository was, so that a restore can register it again.
    CREATE TABLE unregistered (host TEXT NOT NULL, id TEXT NOT NULL, path BLOB NOT NULL, PRIMARY KEY (host, id)) STRICT;

    CREATE TABLE projects (
        id TEXT PRIMARY KEY, name TEXT NOT NULL, created_at REAL NOT NULL, deleted_at REAL
    ) STRICT;
    CREATE UNIQUE INDEX project_names ON projects (name) WHERE deleted_at IS NULL;
    CREATE TABLE worktree_folders (
        project_id TEXT NOT NULL REFERENCES projects, host TEXT NOT NULL, folder TEXT NOT NULL,
        PRIMARY KEY (project_id, host)
    ) STRICT;

    CREATE TABLE tasks (
        id TEXT PRIMARY KEY,
        project_id TEXT NOT NULL REFERENCES projects,
        name TEXT NOT NULL,
        status TEXT NOT NULL,
        created_at REAL NOT NULL,
        archived_at REAL,
        deleted_at REAL
    ) STRICT;
    CREATE UNIQUE INDEX task_names ON tasks (name, project_id) WHERE deleted_at IS NULL;
    """
    + journalled("projects", "project")
    + journalled("tasks", "task")
    + journalled("bindings", "binding", "owner_id")
)
