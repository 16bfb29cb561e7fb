"""Refs read by the git command, which is right for every repository."""

from pathlib import Path

from stead.hostnode.git.command import ask_git
from stead.hostnode.git.readers.parsing import parse_counts, parse_records, parse_refs


class CommandBackend:
    def __init__(self, common_dir: Path) -> None:
        self._common_dir = common_dir

    def refs(self, prefix: str) -> dict[str, str]:
        listing = ask_git(self._common_dir, "for-each-ref", "--format=%(objectname) %(refname)", "--", prefix)
        return parse_refs(listing.stdout)

    def resolve(self, name: str) -> str | None:
        # Unlike rev-parse, a listing never takes the name for an expression or an abbreviation.
        return self.refs(name).get(name)

    def target(self, name: str) -> str | None:
        listing = ask_git(self._common_dir, "for-each-ref", "--format=%(refname) %(symref)", "--", name)
        targets = dict(line.split(" ") for line in parse_records(listing.stdout, "\n"))
        return targets.get(name) or None

    def ahead_behind(self, commit: str, base: str) -> tuple[int, int]:
        counted = ask_git(self._common_dir, "rev-list", "--count", "--left-right", f"{commit}...{base}", "--")
        ahead, behind = parse_counts(counted.stdout, 2)
        return ahead, behind
