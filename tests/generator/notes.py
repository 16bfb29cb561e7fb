"""Reads the comments that begin with `#:`, which are written for users and cost the running program nothing.

Above a field, one describes that field. Elsewhere it begins with `Reads VARIABLE:`, `Sets VARIABLE:` or `Limit:`.
"""

import importlib
import inspect
import re
from functools import cache
from pathlib import Path

ROOT = Path(__file__).parents[2]

_NOTED_LINE = re.compile(r"^((?: *#: .*\n)+) *(.*)", re.MULTILINE)
_NEXT_NOTE = re.compile(r" (?=(?:Reads|Sets) STEAD_)")


@cache
def sources():
    """The text of each module, by its name."""
    folders = {name: f"stead.{name}" for name in ("actors", "desktopnode", "hostnode", "messages")}
    files = {f"stead.{file.stem}": file for file in ROOT.glob("src/stead/*.py")}
    for folder, package in folders.items():
        for file in (ROOT / folder).rglob("*.py"):
            files[".".join([package, *file.relative_to(ROOT / folder).with_suffix("").parts])] = file
    return {name: file.read_text() for name, file in sorted(files.items())}


def notes_in(source):
    """Yields each note, with the line of code below it."""
    for comment, code in _NOTED_LINE.findall(source):
        text = " ".join(line.strip().removeprefix("#: ") for line in comment.splitlines())
        yield from ((note, code) for note in _NEXT_NOTE.split(text))


def of_fields(owner):
    if "#: " not in sources().get(owner.__module__, ""):  # finding a class's source is slow
        return {}
    notes = {code.partition(":")[0]: note for note, code in notes_in(inspect.getsource(owner))}
    return {name: notes[name] for name in inspect.get_annotations(owner) if name in notes}


def of_variables(verb):
    """Yields the names and the meaning from each note that begins with `Reads`, or with `Sets`."""
    for source in sources().values():
        for note, _ in notes_in(source):
            if found := re.fullmatch(rf"{verb} (STEAD_[A-Z_, ]+): (.*)", note):
                yield found[1].split(", "), found[2]


def of_limits():
    """Yields what is limited, and the values of the constants below that note, by their names."""
    for module, source in sources().items():
        for note, code in notes_in(source):
            if note.startswith("Limit: "):
                values = vars(importlib.import_module(module))
                names = code.partition(" =")[0].split(", ")
                yield note.removeprefix("Limit: "), {name: values[name] for name in names}
