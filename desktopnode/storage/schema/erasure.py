"""What goes with an erased task or project, and the note that the file still has traces of it."""

VERSION_2 = """
    -- The trash entry of its worktree. It is erased once that is emptied, which can be called off until then.
    ALTER TABLE tasks ADD COLUMN erased_with TEXT;
    CREATE INDEX tasks_to_erase ON tasks (erased_with) WHERE erased_with IS NOT NULL;

    -- The ids of the workspaces that were let go with a repository. Their logs wait on the host for a restore.
    ALTER TABLE unregistered ADD COLUMN members BLOB;

    -- Written with each erasure, so that a crash before the scrub only delays it.
    CREATE TABLE traces (number INTEGER PRIMARY KEY AUTOINCREMENT, place TEXT NOT NULL) STRICT;
    INSERT INTO traces (place) SELECT 'index' FROM journal LIMIT 1;  -- of what was deleted in version 1

    CREATE TRIGGER conversations_erased AFTER DELETE ON conversations BEGIN
        DELETE FROM bindings WHERE owner_id = old.id;
        INSERT INTO traces (place) VALUES (iif(old.message_count, 'index', 'pages'));
    END;
    CREATE TRIGGER tasks_erased AFTER DELETE ON tasks WHEN old.deleted_at IS NOT NULL BEGIN
        DELETE FROM bindings WHERE owner_id = old.id;
        INSERT INTO traces (place) VALUES ('pages');
    END;
    CREATE TRIGGER projects_erased BEFORE DELETE ON projects WHEN old.deleted_at IS NOT NULL BEGIN
        DELETE FROM tasks WHERE project_id = old.id;
        DELETE FROM automations WHERE project_id = old.id;
        DELETE FROM worktree_folders WHERE project_id = old.id;
        DELETE FROM unregistered WHERE (host, id) IN (
            SELECT host, resource_id FROM bindings WHERE owner_id = old.id
            EXCEPT SELECT host, resource_id FROM bindings WHERE owner_id IN (SELECT id FROM projects WHERE id != old.id)
        );
        DELETE FROM bindings WHERE owner_id = old.id;
        INSERT INTO traces (place) VALUES ('pages');
    END;
    CREATE TRIGGER automations_erased AFTER DELETE ON automations BEGIN
        INSERT INTO traces (place) VALUES ('pages');
    END;
    CREATE TRIGGER mirror_erased AFTER UPDATE OF listing ON mirror
    WHEN new.listing = 'absent' AND old.delete_verb IN ('trash.empty', 'process.remove') BEGIN
        DELETE FROM tasks WHERE erased_with = old.id AND deleted_at IS NOT NULL;
        INSERT INTO traces (place) VALUES ('pages');
    END;
"""
