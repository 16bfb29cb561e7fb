"""The text of a first settings file, and what its user should know."""

import glob
import json
import os
import shutil
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from stead.hostnode.callers.acting import callers_environment
from stead.hostnode.init.compiled import cargo_installs, go_installs
from stead.hostnode.init.javascript import javascript_installs
from stead.hostnode.init.local_files import is_for_production, local_settings_files
from stead.hostnode.init.python import python_installs
from stead.hostnode.init.source_tree import Install, SourceTree
from stead.messages.quantities import some_of

_FINDERS = (javascript_installs, python_installs, cargo_installs, go_installs)
_LINE_CHARS = 100
_NAMES_SHOWN = 5
_NO_PREPARE = '# [prepare]\n# run = "make install"\n# inputs = ["Makefile"]'
_SCRIPTS = """\
# What belongs to one task. Any other name runs with: stead run NAME --script dev
# [scripts]
# setup = "make database"
# teardown = "make drop-database"
# dev = "make serve PORT=$STEAD_PORT"

# What must pass before `stead land` moves the base.
# [land]
# check = "make test"
"""


class Draft(NamedTuple):
    text: str
    tools: list[str]
    notes: list[str]


def draft_settings(root: Path, model: Path) -> Draft:
    """`model` is the checkout whose ignored files worktrees get."""
    tree = SourceTree(root)
    installs = [install for find in _FINDERS for install in find(tree)]
    local_files = local_settings_files(model)
    copied = [glob.escape(path) for path in local_files if not is_for_production(path)]
    text = (
        f"# Ignored files that each new worktree gets a copy of.\n{_list('copy', copied)}\n\n"
        "# The install. It may run ahead of time, and runs anew when one of its inputs differs.\n"
        f"{_prepare(installs) if installs else _NO_PREPARE}\n\n{_SCRIPTS}"
    )
    notes = [*tree.notes, *_notes(tree, installs, [*filter(is_for_production, local_files)])]
    return Draft(text, _once(install.tool for install in installs), _once(notes))


def _prepare(installs: Sequence[Install]) -> str:
    lines = [line for install in installs for line in install.lines]
    run = '"""\n' + "".join(f"{_quoted(line)[1:-1]}\n" for line in lines) + '"""' if lines[1:] else _quoted(lines[0])
    return f"[prepare]\nrun = {run}\n{_list('inputs', _once(path for each in installs for path in each.inputs))}"


def _notes(tree: SourceTree, installs: Sequence[Install], for_production: Sequence[str]) -> Iterator[str]:
    if not installs:
        yield "No install for npm, pnpm, yarn, uv, pip, Poetry, Cargo or Go was found. Fill in [prepare] yourself."
    programs = _once("python3" if install.tool == "pip" else install.tool for install in installs)
    inputs = _once(path for install in installs for path in install.inputs)
    packages = (each.folder / "node_modules" for each in installs if each.tool in ("npm", "pnpm"))
    covered = [install.folder for install in installs if any("**" in path for path in install.inputs)]
    samples = (each for each in tree.passed_over if not any(map(each.is_relative_to, covered)))
    remarks = {
        "Not on this host's PATH": [name for name in programs if not shutil.which(name, path=_search_path())],
        "Commit these first, since a worktree has only what is committed": [*tree.uncommitted.intersection(inputs)],
        "Add to .gitignore, or every worktree shows it as new": [str(each) for each in packages if _shows(tree, each)],
        "Left out of copy, as meant for production": for_production,
        "Not installed, as samples or tests": [*map(str, samples)],
    }
    for remark, names in remarks.items():
        if names:
            yield f"{remark}: {some_of(sorted(names), _NAMES_SHOWN)}."


def _shows(tree: SourceTree, packages: PurePosixPath) -> bool:
    return not os.path.islink(tree.root / packages) and not tree.ignores(packages / "any")


def _search_path() -> str:
    return callers_environment().get("PATH", os.defpath)


def _list(key: str, values: Sequence[str]) -> str:
    if len(line := f"{key} = [{', '.join(map(_quoted, values))}]") <= _LINE_CHARS:
        return line
    return f"{key} = [\n" + "".join(f"    {_quoted(value)},\n" for value in values) + "]"


def _quoted(text: str) -> str:
    """For printable text, JSON's strings are TOML's."""
    return json.dumps(text, ensure_ascii=False)


def _once(values: Iterable[str]) -> list[str]:
    return list(dict.fromkeys(values))
