"""The files that a new worktree would have, and what each kind of project makes of them."""

import glob
import json
import os
import shlex
import tomllib
from collections.abc import Callable, Iterable
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from stead.hostnode.creation.ignored import dependency_folder_of, ignored_among, list_untracked
from stead.hostnode.git.command import Lane, git

ROOT = PurePosixPath()

_SAMPLE_FOLDERS = {
    *("example", "examples", "sample", "samples", "template", "templates", "third_party", "third-party"),
    *("fixture", "fixtures", "__fixtures__", "test", "tests", "__tests__", "testdata"),
}
_VERSION_FILES = (".tool-versions", "mise.toml", ".mise.toml")


class Install(NamedTuple):
    tool: str
    folder: PurePosixPath
    commands: list[str]
    inputs: list[str]  # globs from the root

    @property
    def lines(self) -> list[str]:
        """Each is one command to the shell, which then stops if any part of it fails."""
        if self.folder == ROOT:
            return self.commands
        return [f"(cd {shlex.quote(f'./{self.folder}')} && {command})" for command in self.commands]


class SourceTree:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.notes: list[str] = []
        self.passed_over: set[PurePosixPath] = set()
        self.uncommitted = set(list_untracked(root, "--exclude-standard"))
        tracked = git(root, "ls-files", "-z", lane=Lane.SLOW).fields
        self._by_name: dict[str, set[str]] = {}
        for path in filter(str.isprintable, {*tracked, *self.uncommitted}):
            self._by_name.setdefault(os.path.basename(path), set()).add(path)

    def has(self, path: PurePosixPath) -> bool:
        return str(path) in self._by_name.get(path.name, ()) and (self.root / path).is_file()

    def named(self, *names: str) -> list[PurePosixPath]:
        paths = (PurePosixPath(path) for name in names for path in self._by_name.get(name, ()))
        return sorted(filter(self.has, paths))

    def below(self, folder: PurePosixPath, *names: str) -> list[PurePosixPath]:
        return [path for path in self.named(*names) if path.is_relative_to(folder)]

    def folders_with(self, *names: str) -> list[PurePosixPath]:
        """The outer ones first, and none of samples or of other people's code."""
        found = {path.parent for path in self.named(*names) if not dependency_folder_of(str(path), self.root)}
        samples = {folder for folder in found if _SAMPLE_FOLDERS.intersection(folder.parts)}
        self.passed_over |= samples
        return sorted(found - samples)

    def ignores(self, path: PurePosixPath) -> bool:
        return bool(ignored_among(self.root, [str(path)]))

    def inputs(self, folder: PurePosixPath, names: Iterable[str], inherited: Iterable[str] = ()) -> list[str]:
        """Those that are there. Tools look for the `inherited` ones in the folders above too."""
        above = (each / name for each in (folder, *folder.parents) for name in (*inherited, *_VERSION_FILES))
        paths = (os.path.normpath(path) for path in (*(folder / name for name in names), *above))
        inside = (path for path in paths if not path.startswith(("/", "..")) and path.isprintable())
        return [glob.escape(path) for path in inside if os.path.exists(self.root / path)]

    def everywhere(self, folder: PurePosixPath, *names: str) -> list[str]:
        """Each name at any depth, so that a member that is added later counts too."""
        present = (name for name in names if self.below(folder, name))
        return [str(PurePosixPath(glob.escape(str(folder)), "**", name)) for name in present]

    def text(self, path: PurePosixPath) -> str:
        text = (self.root / path).read_text("utf-8-sig", "replace") if self.has(path) else ""
        if "\0" in text:
            self._note_unread(path, "it is not saved as UTF-8")
            return ""
        return text

    def json(self, path: PurePosixPath) -> dict[str, Any]:
        return self._parsed(path, json.loads)

    def toml(self, path: PurePosixPath) -> dict[str, Any]:
        return self._parsed(path, tomllib.loads)

    def _parsed(self, path: PurePosixPath, parse: Callable[[str], object]) -> dict[str, Any]:
        try:
            return table(parse(self.text(path))) if self.has(path) else {}
        except (ValueError, RecursionError) as error:
            self._note_unread(path, error)
            return {}

    def _note_unread(self, path: PurePosixPath, cause: object) -> None:
        self.notes.append(f"{path} could not be read, so check what follows from it: {cause}.")


def table(value: object, *keys: str) -> dict[str, Any]:
    """Empty where a manifest has nothing, or something else, at those keys."""
    if not isinstance(value, dict):
        return {}
    return table(value.get(keys[0]), *keys[1:]) if keys else value


def texts(value: object) -> list[str]:
    return [each for each in value if isinstance(each, str)] if isinstance(value, list) else []


def is_member(folder: PurePosixPath, workspace: PurePosixPath, patterns: Iterable[str]) -> bool:
    """By a workspace's globs, of which one that begins with `!` takes members out again."""
    if workspace not in folder.parents:
        return False
    parts, patterns = folder.relative_to(workspace).parts, list(patterns)
    matching = [each for each in patterns if _matches(parts, PurePosixPath(each.removeprefix("!")).parts)]
    return bool(matching) and not any(each.startswith("!") for each in matching)


def _matches(parts: tuple[str, ...], pattern: tuple[str, ...]) -> bool:
    if pattern[:1] == ("**",):
        return any(_matches(parts[skipped:], pattern[1:]) for skipped in range(len(parts) + 1))
    if not (parts and pattern):
        return parts == pattern
    return fnmatchcase(parts[0], pattern[0]) and _matches(parts[1:], pattern[1:])
