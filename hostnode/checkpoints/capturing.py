"""From what the observer has found to a capture, at a cost that follows the change.

A worktree is its index, but for the exceptions. Each capture edits the trees of the one before.
"""

import os
import stat
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from stead.hostnode.checkpoints import crowds
from stead.hostnode.checkpoints.capture import Capture, IndexFlag
from stead.hostnode.checkpoints.conversions import Conversions
from stead.hostnode.checkpoints.files import Disk, Version, version_of
from stead.hostnode.checkpoints.operation import OperationState, read_operation, state_files
from stead.hostnode.checkpoints.sparse import sparse_rules
from stead.hostnode.checkpoints.staging import Index, read_index
from stead.hostnode.checkpoints.storage import Storage
from stead.hostnode.checkpoints.trees import FILE, LINK, SUBMODULE, Entry
from stead.hostnode.git.checkout import Checkout, checkout_at
from stead.hostnode.git.command import GitResult, Lane, git
from stead.hostnode.git.profiles import INDEX_COPYING
from stead.hostnode.git.reader import file_version
from stead.hostnode.git.readers.config import is_true, last_value
from stead.hostnode.observation.findings import Findings
from stead.hostnode.observation.scope import ROOT, ancestors_of, within
from stead.hostnode.runtime.cancellation import raise_if_cancelled

_UNSEEN_BY_GIT = IndexFlag.SKIP_WORKTREE | IndexFlag.ASSUME_UNCHANGED
# No identity is needed, and equal states give the same commit.
_SIGNATURE = "Stead <stead@localhost> 1000000000 +0000"


class Limits(NamedTuple):
    file_bytes: int
    untracked_files: int


class Outdated(Exception):
    """The index has changed since the observer looked. It will look again."""


class _Found(NamedTuple):
    raw: Entry | None
    view: Entry | None
    version: Version | None = None
    is_left_out: bool = False
    has_own_work: bool = False  # a repository inside the worktree, with more than its commit


class Capturer:
    """For one thread at a time. After any failure but `Outdated`, only a new one is right."""

    def __init__(self, checkout: Checkout, storage: Storage, limits: Limits) -> None:
        self.checkout = checkout
        self._storage = storage
        self._objects, self._trees = storage.objects, storage.trees
        self._limits = limits
        self._findings: Findings | None = None
        self._index = Index(self._trees.empty, {}, None, set(), set())
        self._files = self._view = self._trees.empty
        self._exceptions: dict[str, _Found] = {}
        self._untracked: set[str] = set()  # those that it holds
        self._crowded: list[str] = []
        self._left_out: set[str] = set()
        self._repositories: set[str] = set()
        self._rules: tuple[object, Conversions] | None = None
        self._operation: tuple[object, OperationState] = None, OperationState()

    def capture(self, findings: Findings, touched: set[str], *, distrustful: bool) -> Capture:
        """`touched` had events. `distrustful` also looks for writes without one to the files that are exceptions."""
        before, old_index = self._findings, self._index
        is_new_index = before is None or before.footing[:2] != findings.footing[:2]
        if is_new_index:
            self._index = self._read_index(findings)
        self._findings = findings
        if before is None:
            self._files = self._view = self._index.tree
            old_index = old_index._replace(tree=self._index.tree)
        suspects = self._restaged(old_index) | self._newly_changed(before, findings)
        folders = frozenset(path for path in touched if path == ROOT or self._trees.folder(self._files, path))
        if distrustful or folders:
            known = (self._exceptions, self._index.special, self._index.submodules, findings.changed)
            suspects.update(*(each if distrustful else filter(within(folders), each) for each in known))
        suspects.update(filter(self._index.submodules.__contains__, _with_ancestors(touched)))
        conversions, has_new_rules = self._conversions(findings, touched, is_new_index)
        if has_new_rules:
            self._exceptions = {path: found._replace(version=None) for path, found in self._exceptions.items()}
            suspects.update(self._exceptions)
        to_read = touched - {ROOT}
        converted = (
            conversions.unlike_their_blobs(self._index.tree) if has_new_rules or (folders and is_new_index) else set()
        )
        self._examine(suspects | to_read | converted, to_read, converted, findings, conversions)
        return self._assemble(findings)

    def _git(self, *args: str, env: Mapping[str, str] = {}, **options: Any) -> GitResult:
        environment = {**self._storage.writing_environment, **env}
        return git(self.checkout.path, *args, profile=INDEX_COPYING, lane=Lane.OBSERVE, env=environment, **options)

    def _read_index(self, findings: Findings) -> Index:
        self._storage.keep_commits(filter(None, [findings.footing.commit]))
        index = read_index(self._git, self._trees.of_commit(findings.footing.commit), self._trees, self._objects)
        if file_version(self.checkout.admin_dir / "index") != findings.footing.index_version:
            raise Outdated
        return index

    def _restaged(self, old: Index) -> set[str]:
        if old is self._index:
            return set()
        paths = {difference.path for difference in self._trees.differences(old.tree, self._index.tree)}
        if old.special_blob != self._index.special_blob:
            paths.update(old.special, self._index.special)
        return paths | self._index.submodules

    def _newly_changed(self, before: Findings | None, findings: Findings) -> set[str]:
        """The paths that git has begun or ceased to report."""
        held = self._untracked
        if before is None or before.untracked != findings.untracked:
            self._untracked, self._crowded = crowds.thin_out(findings.untracked, held, self._limits.untracked_files)
        changed = set(findings.changed).symmetric_difference(before.changed if before else ())
        return changed.union(path.removesuffix("/") for path in held ^ self._untracked)

    def _conversions(self, findings: Findings, touched: set[str], is_new_index: bool) -> tuple[Conversions, bool]:
        """And whether they are new."""
        rules, own_settings = findings.footing.rules, findings.footing.own_rules.settings or b""
        others = (path for path in (*self._untracked, *findings.ignored) if path.endswith(".gitattributes"))
        disk, attributes = Disk(self.checkout.path), {}
        for path in {*self._index.attribute_files, *others}:
            if (status := disk.status(path)) and (content := disk.read(path, status)):
                attributes[path] = content.data
            elif staged := self._trees.entry(self._index.tree, path):
                attributes[path] = self._objects.read_many({staged.oid}).get(staged.oid, b"")
        basis = rules, own_settings, attributes
        if self._rules and self._rules[0] == basis:
            return self._rules[1], False
        self._rules = basis, Conversions(self._git, self.checkout.path, rules, own_settings, attributes.values())
        return self._rules[1], True

    def _examine(
        self, paths: set[str], touched: set[str], converted: set[str], findings: Findings, conversions: Conversions
    ) -> None:
        disk, staged, results = Disk(self.checkout.path), {}, {}
        unsure, fresh = set[str](), set[str]()
        for path in sorted(paths):
            raise_if_cancelled()
            staged[path] = entry = self._trees.entry(self._index.tree, path)
            is_listed = path in self._untracked or f"{path}/" in self._untracked or path in self._index.special
            is_suspect = path in findings.changed or path in self._exceptions or path in self._index.submodules
            if not (is_listed or (entry and (is_suspect or path in touched or path in converted))):
                results[path] = _Found(entry, entry)
                continue
            earlier = None if path in touched else self._exceptions.get(path)
            try:
                results[path] = self._look_at(
                    path, entry, earlier, disk, findings, conversions, unsure, fresh, path in converted
                )
            except PermissionError:
                results[path] = _Found(None, entry, is_left_out=True)
        unsure |= conversions.rewritten_among(fresh)
        if asked := {path: staged[path] for path in unsure}:
            blobs = conversions.as_git_would_add(asked, self._storage.folder / "index")
            self._objects.own({oid for path, oid in blobs.items() if not (was := asked[path]) or was.oid != oid})
            for path, oid in blobs.items():
                if view := results[path].view:
                    results[path] = results[path]._replace(view=view._replace(oid=oid))
        for path, found in results.items():
            self._note(path, found, staged[path])
        are_alike = self._files == self._view and all(found.raw == found.view for found in results.values())
        self._files = self._trees.edit(self._files, {path: found.raw for path, found in results.items()})
        views = {path: found.view for path, found in results.items()}
        self._view = self._files if are_alike else self._trees.edit(self._view, views)

    def _look_at(
        self,
        path: str,
        staged: Entry | None,
        earlier: _Found | None,
        disk: Disk,
        findings: Findings,
        conversions: Conversions,
        unsure: set[str],
        fresh: set[str],
        is_converted: bool,
    ) -> _Found:
        is_unseen = any(each.flags & _UNSEEN_BY_GIT for each in self._index.special.get(path, ()))
        if (status := disk.status(path)) is None:
            return _Found(None, staged if is_unseen else None)
        if stat.S_ISDIR(status.st_mode):
            return self._look_at_folder(path, staged, findings)
        is_clean = staged is not None and path not in findings.changed
        if status.st_size > self._limits.file_bytes:
            is_as_staged = is_clean and not is_unseen and not is_converted
            return _Found(staged, staged) if is_as_staged else _Found(None, staged, is_left_out=True)
        version = version_of(status)
        if earlier and version and earlier.version == version and (is_clean or earlier.view != staged):
            return earlier._replace(view=staged) if is_clean else earlier
        if (content := disk.read(path, status)) is None:
            return _Found(None, staged if is_unseen else None)
        raw = Entry(content.mode, self._objects.id_of("blob", content.data))
        if not staged or raw.oid != staged.oid:
            self._objects.write("blob", content.data, raw.oid)
        if is_unseen or (is_clean and conversions.are_possible):
            return _Found(raw, staged, version)
        if raw.mode != LINK:
            (unsure if conversions.may_change_endings(content.data) else fresh).add(path)
        return _Found(raw, raw._replace(mode=_mode_for_git(raw.mode, staged, findings)), version)

    def _look_at_folder(self, path: str, staged: Entry | None, findings: Findings) -> _Found:
        is_submodule = path in self._index.submodules
        if (
            not is_submodule
            and f"{path}/" not in self._untracked
            and not (staged and checkout_at(self.checkout.path / path))
        ):
            return _Found(None, None)
        if not os.path.lexists(self.checkout.path / path / ".git"):
            return _Found(staged, staged)
        arguments = ("status", "--porcelain=v2", "--branch", "--no-ahead-behind", "--untracked-files=normal", "-z")
        result = git(self.checkout.path / path, *arguments, profile=INDEX_COPYING, lane=Lane.OBSERVE, ok_codes=None)
        heads = [line.split(" ")[2] for line in result.fields if line.startswith("# branch.oid ")]
        entry = Entry(SUBMODULE, heads[0]) if heads and heads[0] != "(initial)" else staged
        has_work = bool(result.code) or not is_submodule or any(not line.startswith("# ") for line in result.fields)
        return _Found(entry, entry, has_own_work=has_work)

    def _note(self, path: str, found: _Found, staged: Entry | None) -> None:
        if found.raw == found.view == staged and not found.is_left_out and not found.has_own_work:
            self._exceptions.pop(path, None)
        else:
            self._exceptions[path] = found
        (self._left_out.add if found.is_left_out else self._left_out.discard)(path)
        (self._repositories.add if found.has_own_work else self._repositories.discard)(path)

    def _assemble(self, findings: Findings) -> Capture:
        head = findings.footing.commit
        files = state_files(self.checkout.admin_dir)
        if (basis := (files, head, findings.footing.index_version)) != self._operation[0]:
            state = (
                OperationState() if files is None else read_operation(self.checkout, files, self._trees, self._objects)
            )
            self._storage.keep_commits(state.commits)
            self._operation = basis, state
        parent = f"parent {head}\n" if head else ""
        commit = f"tree {self._view}\n{parent}author {_SIGNATURE}\ncommitter {_SIGNATURE}\n\nCheckpoint\n"
        return Capture(
            head,
            findings.branch,
            self._files,
            self._view,
            self._objects.write("commit", commit.encode()),
            self._index.tree,
            self._index.special_blob,
            *self._operation[1],
            sorted(self._left_out),
            self._crowded,
            sorted(self._repositories),
            sparse=sparse_rules(self.checkout.admin_dir, findings.footing.own_rules),
        )


def _mode_for_git(mode: int, staged: Entry | None, findings: Findings) -> int:
    """Where a file system has no links, or no bit for programs, git goes by the index."""
    settings = findings.footing.rules.settings

    def is_off(key: str) -> bool:
        return last_value(settings, key) is not None and not is_true(settings, key)

    if mode == LINK or (staged and staged.mode == LINK and is_off("core.symlinks")):
        return LINK
    if is_off("core.fileMode"):
        return staged.mode if staged and stat.S_ISREG(staged.mode) else FILE
    return mode


def _with_ancestors(paths: Iterable[str]) -> set[str]:
    return {above for path in paths for above in (*ancestors_of(path), path)}
