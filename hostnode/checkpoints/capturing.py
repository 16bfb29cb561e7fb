"""From what the observer has found to a capture, at a cost that follows the change.

A worktree is its index, but for the exceptions. Each capture edits the trees of the one before.
"""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from stead.hostnode.checkpoints import crowds
from stead.hostnode.checkpoints.capture import Capture
from stead.hostnode.checkpoints.conversions import Conversions
from stead.hostnode.checkpoints.examining import Examination, Found
from stead.hostnode.checkpoints.files import Disk
from stead.hostnode.checkpoints.limits import Limits, Room
from stead.hostnode.checkpoints.operation import OperationState, read_operation, state_files
from stead.hostnode.checkpoints.rights import PrivatePaths
from stead.hostnode.checkpoints.sparse import sparse_rules
from stead.hostnode.checkpoints.staging import Index, read_index
from stead.hostnode.checkpoints.storage import Storage
from stead.hostnode.checkpoints.submodules import Inside, as_tree
from stead.hostnode.checkpoints.trees import Entry
from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.command import GitResult, Lane, git
from stead.hostnode.git.profiles import INDEX_COPYING
from stead.hostnode.git.reader import file_version
from stead.hostnode.git.trial_merge import STAND_IN_SIGNATURE
from stead.hostnode.observation.findings import Findings
from stead.hostnode.observation.scope import EVERYTHING, ROOT, ancestors_of, outermost, within
from stead.hostnode.runtime.cancellation import raise_if_cancelled

_CHEAP_TO_RECHECK = 200


class Outdated(Exception):
    """The index has changed since the observer looked. It will look again."""


class Capturer:
    """For one thread at a time. After any failure but `Outdated`, only a new one is right."""

    def __init__(self, checkout: Checkout, storage: Storage, limits: Limits, earlier: Capture | None) -> None:
        self.checkout = checkout
        self._storage = storage
        self._objects, self._trees = storage.objects, storage.trees
        self._limits = limits
        self._findings: Findings | None = None
        self._index = Index(self._trees.empty, {}, None, set(), set(), set())
        self._files = self._view = self._trees.empty
        self._exceptions: dict[str, Found] = {}
        self._saved_bytes = 0  # of those
        self._untracked: dict[str, None] = {}  # those that it holds, earliest first
        self._crowded: list[str] = []
        self._left_out: set[str] = set()
        self._insides: dict[str, Inside] = {}
        self._submodules: str | None = None
        self._private = PrivatePaths(self._objects, earlier)
        self._rules: tuple[object, Conversions] | None = None
        self._operation: tuple[object, OperationState] = None, OperationState()

    def capture(self, findings: Findings, touched: set[str], *, thorough: bool) -> Capture:
        """`touched` had events. `thorough` trusts none to have come for a file that git cannot tell about."""
        before, old_index = self._findings, self._index
        is_new_index = before is None or before.footing[:2] != findings.footing[:2]
        if is_new_index:
            self._index = self._read_index(findings)
        self._findings = findings
        if before is None:
            self._files = self._view = self._index.tree
            old_index = old_index._replace(tree=self._index.tree)
        trees = (self._files, self._index.tree)  # a folder that was gone may be back, with files that raised no event
        folders = outermost(p for p in touched if p == ROOT or any(self._trees.folder(tree, p) for tree in trees))
        suspects = self._restaged(old_index) | self._newly_reported(before, findings)
        suspects |= self._known_within(EVERYTHING if thorough else folders)
        suspects.update(self._repositories_around(touched))
        conversions, has_new_rules = self._conversions(findings)
        if has_new_rules:
            self._exceptions = {path: found._replace(version=None) for path, found in self._exceptions.items()}
            suspects.update(self._exceptions)
        elif len(self._exceptions) <= _CHEAP_TO_RECHECK:
            suspects.update(path for path, found in self._exceptions.items() if found.version and found.saved_bytes)
        unseen = EVERYTHING if has_new_rules else folders if is_new_index else frozenset()
        to_read = (touched - {ROOT}) | conversions.unlike_their_blobs(self._index.tree, unseen)
        disk = Disk(self.checkout.path)
        held = self._examine(suspects | to_read, to_read, touched, findings, conversions, disk)
        self._private.look_at(disk, held | folders, touched)
        return self._assemble(findings)

    def _git(self, *args: str, env: Mapping[str, str] = {}, **options: Any) -> GitResult:
        environment = {**self._storage.writing_environment, **env}
        return git(self.checkout.path, *args, profile=INDEX_COPYING, lane=Lane.OBSERVE, env=environment, **options)

    def _read_index(self, findings: Findings) -> Index:
        self._storage.keep_commits(filter(None, [findings.footing.commit]))
        index = read_index(self._git, self._trees.of_commit(findings.footing.commit), self._trees, self._objects)
        self._storage.keep_blobs(index.own_blobs - self._index.own_blobs)
        if file_version(self.checkout.admin_dir / "index") != findings.footing.index_version:
            raise Outdated
        return index

    def _restaged(self, old: Index) -> set[str]:
        if old is self._index:
            return set()
        paths = {difference.path for difference in self._trees.differences(old.tree, self._index.tree)}
        if old.special_blob != self._index.special_blob:
            paths.update(old.special, self._index.special)
        return paths | (old.submodules ^ self._index.submodules)

    def _newly_reported(self, before: Findings | None, findings: Findings) -> set[str]:
        """The paths that git has begun or ceased to report."""
        paths = set(findings.changed).symmetric_difference(before.changed if before else ())
        if before is None or before.untracked != findings.untracked:
            held = self._untracked
            self._untracked, self._crowded = crowds.thin_out(findings.untracked, held, self._limits.untracked_files)
            paths.update(path.removesuffix("/") for path in held.keys() ^ self._untracked.keys())
        return paths

    def _known_within(self, scope: frozenset[str]) -> set[str]:
        """The paths whose changes need not show in what git reports."""
        assert self._findings
        known = (self._exceptions, self._index.special, self._index.submodules, self._findings.changed)
        return {path for paths in known for path in filter(within(scope), paths)} if scope else set()

    def _repositories_around(self, paths: set[str]) -> set[str]:
        if not (inner := self._index.submodules | self._insides.keys()):
            return set()
        return inner.intersection(above for path in paths for above in ancestors_of(path))

    def _conversions(self, findings: Findings) -> tuple[Conversions, bool]:
        """And whether they are new."""
        rules, own_settings = findings.footing.rules, findings.footing.own_rules.settings or b""
        others = (path for path in (*self._untracked, *findings.ignored) if path.endswith(".gitattributes"))
        disk, attributes = Disk(self.checkout.path), {}
        for path in {*self._index.attribute_files, *others}:
            with suppress(PermissionError):
                if (status := disk.status(path)) and (content := disk.read(path, status)):
                    attributes[path] = content.data
                elif staged := self._trees.entry(self._index.tree, path):
                    attributes[path] = self._objects.read_many({staged.oid}).get(staged.oid, b"")
        basis = rules, own_settings, attributes
        if self._rules and self._rules[0] == basis:
            return self._rules[1], False
        conversions = Conversions(self._git, findings, attributes.values(), self._storage.folder / "index")
        self._rules = basis, conversions
        return conversions, True

    def _examine(
        self,
        paths: set[str],
        to_read: set[str],
        touched: set[str],
        findings: Findings,
        conversions: Conversions,
        disk: Disk,
    ) -> set[str]:
        """Returns those that it holds, with the files that it holds of submodules."""
        others_bytes = self._saved_bytes - sum(self._exceptions[p].saved_bytes for p in self._exceptions.keys() & paths)
        room, index = Room(self._limits, self._limits.budget_bytes - others_bytes), self._index
        insides = dict(self._insides)
        examination = Examination(findings, index, self._untracked, conversions, self._storage, disk, room, insides)
        staged, results = {}, {}
        for path in sorted(paths):
            raise_if_cancelled()
            staged[path] = entry = self._trees.entry(index.tree, path)
            is_listed = path in self._untracked or f"{path}/" in self._untracked or path in index.special
            may_differ = any(path in each for each in (to_read, findings.changed, self._exceptions, index.submodules))
            if is_listed or (entry and may_differ):
                results[path] = examination.look_at(
                    path, entry, None if path in touched else self._exceptions.get(path)
                )
            else:
                results[path] = Found(entry, entry)
        for path, found in examination.with_gits_view(results).items():
            self._note(path, found, staged[path])
        raws = {path: found.raw for path, found in results.items()}
        views = {path: found.view for path, found in results.items()}
        are_alike = self._files == self._view and raws == views
        self._files = self._trees.edit(self._files, raws)
        self._view = self._files if are_alike else self._trees.edit(self._view, views)
        if self._insides != insides:
            self._submodules = as_tree(self._insides.values(), self._trees, self._objects)
        inner = (path for found in results.values() if found.inside for path in found.inside.files)
        return {*(path for path, raw in raws.items() if raw), *inner}

    def _note(self, path: str, found: Found, staged: Entry | None) -> None:
        if earlier := self._exceptions.pop(path, None):
            self._saved_bytes -= earlier.saved_bytes
        if not found.raw == found.view == staged or found.is_left_out or found.inside:
            self._exceptions[path] = found
            self._saved_bytes += found.saved_bytes
        (self._left_out.add if found.is_left_out else self._left_out.discard)(path)
        if found.inside:
            self._insides[path] = found.inside
        else:
            self._insides.pop(path, None)

    def _assemble(self, findings: Findings) -> Capture:
        head, insides = findings.footing.commit, self._insides.values()
        parent = f"parent {head}\n" if head else ""
        people = f"author {STAND_IN_SIGNATURE}\ncommitter {STAND_IN_SIGNATURE}\n"  # so equal states give one commit
        commit = f"tree {self._view}\n{parent}{people}\nCheckpoint\n"
        return Capture(
            head,
            findings.branch,
            self._files,
            self._view,
            self._objects.write("commit", commit.encode()),
            self._index.tree,
            self._index.special_blob,
            *self._read_operation(findings),
            sorted(self._left_out.union(*(each.left_out for each in insides))),
            sorted(set(self._crowded).union(*(each.crowded for each in insides))),
            sorted(path for each in insides for path in each.unsaved),
            self._index.held,
            sparse=sparse_rules(self.checkout.admin_dir, findings.footing.own_rules),
            submodules=self._submodules,
            changed_submodules=sorted(path for path, each in self._insides.items() if each.has_work),
            private=self._private.blob,
        )

    def _read_operation(self, findings: Findings) -> OperationState:
        if (files := state_files(self.checkout.admin_dir)) is None:
            self._operation = None, OperationState()
        elif (basis := (files, findings.footing[:2])) != self._operation[0]:
            self._operation = basis, read_operation(self.checkout, files, self._trees, self._objects)
            self._storage.keep_commits(self._operation[1].commits)
        return self._operation[1]
