"""Each table of the desktop file has one owner, and no other module holds SQL."""

import ast
import re
from contextlib import closing
from pathlib import Path

import apsw

from stead.desktopnode.storage.schema import MIGRATIONS

PACKAGE = Path(__file__).parents[2] / "desktopnode"
OWNERS = {
    "storage/journal.py": {"journal"},
    "storage/scrubbing.py": {"traces"},
    "storage/agreements.py": {"file_agreements"},
    "sync/": {"hosts", "looked", "mirror", "bindings"},
    "catalog/projects.py": {"projects", "worktree_folders", "unregistered"},
    "catalog/seen.py": {"seen"},
    "catalog/subtasks.py": {"subtasks", "agent_requests"},
    "tasks/notices.py": set(),  # it only reads, across tables
    "catalog/tasks.py": {"tasks"},
    "attention/alerts.py": {"alerts"},
    "conversations/import_states.py": {"carriers"},
    "conversations/table.py": {"conversations"},
    "conversations/transcript.py": {"messages", "message_words"},
    "automations/table.py": {"automations"},
    "automations/runs.py": {"runs", "run_leases"},
    "storage/table.py": set(),  # the base of those that set a `noun`
}
SQL = re.compile(r"\b(SELECT|INSERT|UPDATE|DELETE|WHERE|ORDER BY|IS (NOT )?NULL)\b|[=<>] \?")
WRITE = re.compile(r"\b(?:INTO|UPDATE(?: OR \w+)?|DELETE FROM) (?!SET\b)(\w+)")


def modules():
    """Each one's owner or None, its path, and its source. Migrations name every table."""
    for path in PACKAGE.rglob("*.py"):
        name = path.relative_to(PACKAGE).as_posix()
        if not name.startswith("storage/schema/"):
            yield next(filter(name.startswith, OWNERS), None), name, path.read_text()


def strings_in(source):
    nodes = [*ast.walk(ast.parse(source))]
    prose = {node.value for node in nodes if isinstance(node, ast.Expr)}
    return [
        node.value
        for node in nodes
        if isinstance(node, ast.Constant) and isinstance(node.value, str) and node not in prose
    ]


def test_every_table_has_exactly_one_owner():
    with closing(apsw.Connection(":memory:")) as connection:
        connection.execute("".join(MIGRATIONS))
        own = "SELECT name FROM pragma_table_list WHERE type != 'shadow' AND name NOT LIKE 'sqlite_%' ORDER BY name"
        assert connection.execute(own).get == sorted(table for tables in OWNERS.values() for table in tables)


def test_only_the_owners_hold_sql():
    holders = {owner or name for owner, name, source in modules() if any(map(SQL.search, strings_in(source)))}
    assert holders == set(OWNERS)


def test_each_table_is_written_by_its_owner_alone():
    written = {}
    for owner, name, source in modules():
        tables = {table for text in strings_in(source) for table in WRITE.findall(text)}
        tables |= {f"{noun}s" for noun in re.findall(r'^    noun = "(\w+)"', source, re.MULTILINE)}
        if tables:
            written.setdefault(owner or name, set()).update(tables)
    only_triggers_write = {"journal"}
    assert written == {owner: tables for owner, tables in OWNERS.items() if tables - only_triggers_write}
