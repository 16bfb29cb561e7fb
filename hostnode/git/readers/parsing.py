"""Parsers for git's output. Each is pure, and refuses what it does not fully understand."""

import os
import re
from collections.abc import Iterator
from typing import NamedTuple

from stead.messages.errors import GitFailed

OBJECT_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_STATUS_ENTRY = re.compile(r"(\?\?|!!|(?!  )[ MTADU]{2}) (.+)", re.DOTALL)
_NUMSTAT_ENTRY = re.compile(r"(?:([0-9]{1,18})\t([0-9]{1,18})|-\t-)\t(.*)", re.DOTALL)
_REF_LINE = re.compile(rf"({OBJECT_ID.pattern}) (refs/[^ ]+)")
_BATCH_HEADER = re.compile(rb"([0-9a-f]+) ([a-z]+) ([0-9]{1,18})")
_NUMBER = re.compile(rb"[0-9]{1,18}")


class Status(NamedTuple):
    tracked: dict[str, str]  # path to git's two letters
    untracked: list[str]  # a nested repository ends with a slash
    ignored: list[str]  # a folder ends with a slash


class LineCount(NamedTuple):
    path: str
    added: int
    removed: int
    renamed_from: str | None = None


class StoredObject(NamedTuple):
    oid: str
    type: str
    content: bytes


class ConfigEntry(NamedTuple):
    file: str | None
    key: str
    value: str


def parse_status(output: bytes) -> Status:
    """Of `git status --porcelain -z --no-renames`."""
    status = Status({}, [], [])
    for record in parse_records(output):
        code, path = _matched(_STATUS_ENTRY, record).groups()
        if code == "??":
            status.untracked.append(path)
        elif code == "!!":
            status.ignored.append(path)
        else:
            status.tracked[path] = code
    return status


def parse_numstat(output: bytes) -> list[LineCount]:
    """Of `git diff --numstat -z`. A binary file has no lines."""
    counts = []
    records = iter(parse_records(output))
    for record in records:
        added, removed, path = _matched(_NUMSTAT_ENTRY, record).groups()
        source = None
        if not path:
            source, path = next(records, ""), next(records, "")
            if not source or not path:
                raise _unexpected(record)
        counts.append(LineCount(path, int(added or 0), int(removed or 0), source))
    return counts


def parse_attribute(output: bytes) -> dict[str, str]:
    """Of `git check-attr -z` for one attribute: its value for each path."""
    records = parse_records(output)
    if len(records) % 3:
        raise _unexpected(records[-1])
    return dict(zip(records[::3], records[2::3], strict=True))


def parse_config(output: bytes) -> list[ConfigEntry]:
    """Of `git config --list --show-origin -z`. A key without a value is true."""
    records = parse_records(output)
    if len(records) % 2:
        raise _unexpected(records[-1])
    entries = []
    for origin, setting in zip(records[::2], records[1::2], strict=True):
        key, has_value, value = setting.partition("\n")
        file = origin.removeprefix("file:") if origin.startswith("file:") else None
        entries.append(ConfigEntry(file, key, value if has_value else "true"))
    return entries


def parse_refs(output: bytes) -> dict[str, str]:
    """Of `git for-each-ref --format='%(objectname) %(refname)'`."""
    matches = (_matched(_REF_LINE, line) for line in parse_records(output, "\n"))
    return {match[2]: match[1] for match in matches}


def parse_parents(output: bytes) -> dict[str, list[str]]:
    """Of `git rev-list --parents`."""
    lines = ([_matched(OBJECT_ID, word)[0] for word in line.split(" ")] for line in parse_records(output, "\n"))
    return {commit: parents for commit, *parents in lines}


def parse_counts(output: bytes, expected: int) -> list[int]:
    """Of `git rev-list --count`."""
    words = output.removesuffix(b"\n").split(b"\t")
    if not output.endswith(b"\n") or len(words) != expected or not all(map(_NUMBER.fullmatch, words)):
        raise _unexpected(os.fsdecode(output))
    return [int(word) for word in words]


def parse_batch(output: bytes) -> Iterator[StoredObject | None]:
    """Of `git cat-file --batch`, for names without a line break: None for each that names nothing."""
    start = 0
    while (end := output.find(b"\n", start)) >= 0:
        header, start = _BATCH_HEADER.fullmatch(output, start, end), end + 1
        if header:
            if start + (size := int(header[3])) >= len(output):
                return  # git prints as it reads, and has given up on a damaged object
            yield StoredObject(header[1].decode(), header[2].decode(), output[start : start + size])
            start += size + 1
        else:
            yield None


def parse_records(output: bytes, terminator: str = "\0") -> list[str]:
    *records, rest = os.fsdecode(output).split(terminator)
    if rest:
        raise _unexpected(rest)
    return records


def _matched(pattern: re.Pattern[str], text: str) -> re.Match[str]:
    if match := pattern.fullmatch(text):
        return match
    raise _unexpected(text)


def _unexpected(text: str) -> GitFailed:
    return GitFailed(f"git gave an answer that Stead does not understand: {text[:200]!r}.")
