"""The tables of conversations.

A message's key is its conversation's number and then its own, 32 bits each. So one conversation is one range of keys,
in the table and in the search index alike.
"""

from stead.desktopnode.storage.schema.core import journalled

VERSION_1 = """
    CREATE TABLE conversations (
        number INTEGER PRIMARY KEY,
        id TEXT NOT NULL UNIQUE,
        task_id TEXT NOT NULL REFERENCES tasks ON DELETE CASCADE,
        title TEXT NOT NULL,
        command BLOB NOT NULL,
        resume_command BLOB NOT NULL,
        message_count INTEGER NOT NULL DEFAULT 0,
        created_at REAL NOT NULL,
        updated_at REAL NOT NULL,
        deleted_at REAL
    ) STRICT;
    CREATE INDEX conversations_by_task ON conversations (task_id);

    CREATE TABLE messages (
        key INTEGER PRIMARY KEY, role TEXT NOT NULL, created_at REAL NOT NULL, text TEXT NOT NULL
    ) STRICT;
    CREATE VIRTUAL TABLE message_words USING fts5 (
        text, content = '', contentless_delete = 1, tokenize = "unicode61 remove_diacritics 2 categories 'L* N* Co M*'"
    );

    -- One entry for each append, however many messages it brings.
    CREATE TRIGGER conversations_append AFTER UPDATE OF message_count ON conversations BEGIN
        INSERT INTO journal (topic, id) VALUES ('message', new.id);
    END;
    CREATE TRIGGER conversations_erase AFTER DELETE ON conversations BEGIN
        DELETE FROM message_words WHERE rowid IN (
            SELECT key FROM messages WHERE key > old.number << 32 AND key < (old.number + 1) << 32
        );
        DELETE FROM messages WHERE key > old.number << 32 AND key < (old.number + 1) << 32;
    END;
    """ + journalled("conversations", "conversation")
