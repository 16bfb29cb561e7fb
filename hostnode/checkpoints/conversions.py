"""Where the bytes on disk are not git's: line endings, filters, `ident` and `working-tree-encoding`."""

import os
import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from stead.hostnode.checkpoints.staging import Git
from stead.hostnode.checkpoints.trees import Entry
from stead.hostnode.git.checkout import CONVERSIONS
from stead.hostnode.git.command import nul_ended
from stead.hostnode.git.readers.config import is_true
from stead.hostnode.observation.findings import Findings
from stead.hostnode.observation.scope import few, pathspec

_REWRITING = ("filter", *CONVERSIONS)
_SETS_REWRITING = re.compile(rb"\s(%s)\b" % "|".join(_REWRITING).encode())
_SETS_LINE_ENDINGS = re.compile(rb"\s(text|eol|crlf)\b")


class Conversions:
    """For one set of rules. Their text shows where none can apply, which spares most saves a git."""

    def __init__(self, git: Git, findings: Findings, attributes: Iterable[bytes], index_file: Path) -> None:
        self._git = git
        self._root = findings.checkout.path
        self._index_file = index_file
        rules, own_settings = findings.footing.rules, findings.footing.own_rules.settings or b""
        text = b"\n".join([*filter(None, rules.contents), *attributes])
        is_automatic = is_true(rules.settings, "core.autocrlf") or b"crlf" in own_settings.lower()
        self._may_rewrite = bool(_SETS_REWRITING.search(text))
        self._may_change_endings = is_automatic or bool(_SETS_LINE_ENDINGS.search(text))
        self.are_possible = self._may_rewrite or self._may_change_endings
        self._is_rewritten: dict[str, bool] = {}
        self._sizes: dict[str, str] = {}

    def may_change_endings(self, content: bytes) -> bool:
        """On the way into git, carriage returns are only ever removed."""
        return self._may_change_endings and b"\r\n" in content

    def rewritten_among(self, paths: Collection[str]) -> set[str]:
        if not self._may_rewrite:
            return set()
        if unknown := [path for path in paths if path not in self._is_rewritten]:
            fields = self._git("check-attr", "-z", "--stdin", *_REWRITING, stdin=nul_ended(unknown)).fields
            answers = zip(fields[::3], fields[2::3], strict=True)
            found = {path for path, value in answers if value not in ("unspecified", "unset")}
            self._is_rewritten.update((path, path in found) for path in unknown)
        return set(filter(self._is_rewritten.__getitem__, paths))

    def is_as_its_blob(self, path: str, size: int, blob: str) -> bool:
        """Of a file that git calls unchanged, and that is too large to read."""
        if self.rewritten_among([path]):
            return False
        if blob not in self._sizes:
            self._sizes[blob] = self._git("cat-file", "-s", blob, ok_codes=None).text
        return self._sizes[blob] == str(size)

    def unlike_their_blobs(self, tree: str, scope: frozenset[str]) -> set[str]:
        """The files that may be, even where git calls them unchanged. Other line endings give another size."""
        if not (self.are_possible and scope):
            return set()
        sizes = {}
        for line in self._git("ls-tree", "-r", "-z", "--long", tree, *pathspec(few(scope)), ok_codes=None).fields:
            details, _, path = line.partition("\t")
            if details.startswith("100"):
                with suppress(OSError):
                    sizes[path] = details.rpartition(" ")[2] == str(os.lstat(f"{self._root}/{path}").st_size)
        return {path for path, is_same in sizes.items() if not is_same} | self.rewritten_among(sizes)

    def as_git_would_add(self, staged: dict[str, Entry | None]) -> dict[str, str]:
        """Their blobs. What is staged matters: git keeps the line endings of a file that has CRLF there."""
        (index_file := self._index_file).unlink(missing_ok=True)
        index_file.with_suffix(".lock").unlink(missing_ok=True)
        env = {"GIT_INDEX_FILE": str(index_file)}
        known = [f"{entry.mode:o} {entry.oid}\t{path}" for path, entry in staged.items() if entry]
        settings = ("-c", "core.safecrlf=false", "-c", "core.sparseCheckout=false", "-c", "core.ignoreStat=false")
        try:
            if known:
                self._git(*settings, "update-index", "-z", "--index-info", stdin=nul_ended(known), env=env)
            adding = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
            self._git(*settings, *adding, stdin=nul_ended(staged), env=env)
            lines = self._git(*settings, "ls-files", "--stage", "-z", env=env).fields
        finally:
            index_file.unlink(missing_ok=True)
        return {line.partition("\t")[2]: line.split(" ")[1] for line in lines}
