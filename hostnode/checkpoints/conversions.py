"""Where the bytes on disk are not git's: line endings, filters, `ident` and `working-tree-encoding`."""

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from stead.hostnode.checkpoints.staging import Git
from stead.hostnode.checkpoints.trees import Entry
from stead.hostnode.git.checkout import CONVERSIONS
from stead.hostnode.git.readers.config import last_value
from stead.hostnode.machine.disk import stat_if_there
from stead.hostnode.observation.rules import Rules

_REWRITING = ("filter", *CONVERSIONS)
_SETS_REWRITING = re.compile(rb"\s(%s)\b" % "|".join(_REWRITING).encode())
_SETS_LINE_ENDINGS = re.compile(rb"\s(text|eol|crlf)\b")
_OFF = ("false", "no", "off", "0")


class Conversions:
    """For one set of rules. Their text shows where none can apply, which spares most saves a git."""

    def __init__(self, git: Git, root: Path, rules: Rules, own_settings: bytes, attributes: Iterable[bytes]) -> None:
        self._git = git
        self._root = root
        text = b"\n".join([*filter(None, rules.contents), *attributes])
        automatic = last_value(rules.settings, "core.autocrlf")
        is_automatic = (automatic is not None and automatic.lower() not in _OFF) or b"crlf" in own_settings.lower()
        self._may_rewrite = bool(_SETS_REWRITING.search(text))
        self._may_change_endings = is_automatic or bool(_SETS_LINE_ENDINGS.search(text))
        self.are_possible = self._may_rewrite or self._may_change_endings
        self._is_rewritten: dict[str, bool] = {}

    def may_change_endings(self, content: bytes) -> bool:
        """On the way into git, carriage returns are only ever removed."""
        return self._may_change_endings and b"\r\n" in content

    def rewritten_among(self, paths: Collection[str]) -> set[str]:
        if not self._may_rewrite:
            return set()
        if unknown := [path for path in paths if path not in self._is_rewritten]:
            fields = self._git("check-attr", "-z", "--stdin", *_REWRITING, stdin=_listed(unknown)).fields
            answers = zip(fields[::3], fields[2::3], strict=True)
            found = {path for path, value in answers if value not in ("unspecified", "unset")}
            self._is_rewritten.update((path, path in found) for path in unknown)
        return set(filter(self._is_rewritten.__getitem__, paths))

    def unlike_their_blobs(self, tree: str) -> set[str]:
        """The files that may be, even where git calls them unchanged. Other line endings give another size."""
        if not self.are_possible:
            return set()
        sizes = {}
        for line in self._git("ls-tree", "-r", "-z", "--long", tree, ok_codes=None).fields:
            details, _, path = line.partition("\t")
            if details.startswith("100") and (found := stat_if_there(f"{self._root}/{path}")):
                sizes[path] = details.rpartition(" ")[2] == str(found.st_size)
        return {path for path, is_same in sizes.items() if not is_same} | self.rewritten_among(sizes)

    def as_git_would_add(self, staged: dict[str, Entry | None], index_file: Path) -> dict[str, str]:
        """Their blobs. What is staged matters: git keeps the line endings of a file that has CRLF there."""
        index_file.unlink(missing_ok=True)
        index_file.with_suffix(".lock").unlink(missing_ok=True)
        env = {"GIT_INDEX_FILE": str(index_file)}
        known = [f"{entry.mode:o} {entry.oid}\t{path}" for path, entry in staged.items() if entry]
        settings = ("-c", "core.safecrlf=false", "-c", "core.sparseCheckout=false", "-c", "core.ignoreStat=false")
        try:
            if known:
                self._git(*settings, "update-index", "-z", "--index-info", stdin=_listed(known), env=env)
            adding = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
            self._git(*settings, *adding, stdin=_listed(staged), env=env)
            lines = self._git(*settings, "ls-files", "--stage", "-z", env=env).fields
        finally:
            index_file.unlink(missing_ok=True)
        return {line.partition("\t")[2]: line.split(" ")[1] for line in lines}


def _listed(paths: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{path}\0" for path in paths))
