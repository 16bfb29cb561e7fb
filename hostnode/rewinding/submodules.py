"""Brings back the inside of submodules: files, index and HEAD. It moves no branch there, and removes no submodule."""

import os
from collections.abc import Collection
from pathlib import Path

import msgspec

from stead.hostnode.checkpoints.capture import Capture, IndexEntry
from stead.hostnode.checkpoints.operation import state_files
from stead.hostnode.checkpoints.staging import LISTING, all_entries, by_path
from stead.hostnode.checkpoints.submodules import Submodule, files_in, staged_in, states_in
from stead.hostnode.checkpoints.trees import LINK, SUBMODULE, Difference, Entry
from stead.hostnode.git.checkout import Checkout, checkout_at, git_file_for
from stead.hostnode.git.command import GitResult, nul_ended
from stead.hostnode.git.hashing import blob_id
from stead.hostnode.git.reader import BRANCHES
from stead.hostnode.machine.disk import stat_if_there
from stead.hostnode.observation.scope import ancestors_of
from stead.hostnode.rewinding.contents import Contents, ignore_files_of, ignored_by_rules_in, stand_in_git
from stead.hostnode.rewinding.index import set_entries
from stead.messages.rewinding import Reason

_Index = dict[str, list[IndexEntry]]


class _Repository(msgspec.Struct, frozen=True):
    """Its git needs no files, so it also runs while the submodule's folder is missing."""

    admin_dir: str
    stand_in: str

    def git(self, *args: str, stdin: bytes = b"", may_fail: bool = False, **env: str) -> GitResult:
        (folder := Path(self.stand_in)).mkdir(parents=True, exist_ok=True)
        return stand_in_git(
            Path(self.admin_dir), folder, *args, env=env, stdin=stdin, ok_codes=None if may_fail else (0,)
        )

    def head(self) -> str:
        """The branch's full name, or else the commit."""
        return self.git("symbolic-ref", "--quiet", "HEAD", may_fail=True).text or self.resolve("HEAD")

    def resolve(self, name: str) -> str:
        return self.git("rev-parse", "--quiet", "--verify", f"{name}^{{commit}}", may_fail=True).text

    def index(self) -> _Index:
        return by_path(all_entries(self.git(*LISTING).stdout))

    def index_at(self, commit: str) -> _Index:
        rows = (line.split("\t", 1) for line in self.git("ls-tree", "-r", "-z", "--full-tree", commit).fields)
        return {path: [IndexEntry(path, int(row[:6], 8), row.rpartition(" ")[2])] for row, path in rows}

    def stage(self, entries: _Index, id_chars: int, **env: str) -> None:
        """A path with no entries is removed."""
        listed = [each for stages in entries.values() for each in stages]
        set_entries(Path(self.admin_dir), Path(self.stand_in).parent, entries, listed, id_chars, env)


class _Side(msgspec.Struct, frozen=True):
    head: str
    entries: _Index


class SubmoduleMove(msgspec.Struct, frozen=True):
    repository: _Repository
    before: _Side
    after: _Side
    id_chars: int

    def carry_out(self, reason: str) -> None:
        self.repository.stage(self.after.entries, self.id_chars)
        self._move_head(self.before.head, self.after.head, reason)

    def take_back(self, reason: str) -> None:
        """Safe to repeat. It leaves a submodule in which someone has gone on."""
        if (head := self.repository.head()) in (self.before.head, self.after.head):
            if not self._was_locked_out():
                self.repository.stage(self.before.entries, self.id_chars)
            self._move_head(head, self.before.head, reason)

    def _was_locked_out(self) -> bool:
        """Another git's lock, which is likely why this is taken back, has kept the index as it was."""
        return os.path.lexists(f"{self.repository.admin_dir}/index.lock")

    def _move_head(self, old: str, new: str, reason: str) -> None:
        if old != new:
            command = ("symbolic-ref",) if new.startswith(BRANCHES) else ("update-ref", "--no-deref")
            self.repository.git(*command, "-m", reason, "HEAD", new)


class SubmodulePlan:
    """Making one changes nothing. Without `is_whole` it plans only files."""

    def __init__(
        self, outer: Checkout, contents: Contents, present: Capture, target: Capture, scratch: Path, *, is_whole: bool
    ) -> None:
        self.changes: list[Difference] = []
        self.links: dict[str, bytes] = {}  # the `.git` files of those whose folder was deleted
        self.moves: list[SubmoduleMove] = []
        self.restored: set[str] = set()
        self.left_alone: dict[str, Reason] = {}
        self.notes: list[str] = []
        self._outer, self._contents, self._scratch, self._is_whole = outer, contents, scratch, is_whole
        self._committed: dict[str, Path] = {}
        trees, objects = contents.trees, contents.objects
        self._id_chars, self._staged = len(trees.empty), staged_in(target, trees)
        self._now, self._then = states_in(present, trees, objects), states_in(target, trees, objects)
        self._files_now, self._files_then = (self._by_submodule(each) for each in (present, target))
        for path, then in self._then.items():
            if (then, self._files_then.get(path)) == (self._now.get(path), self._files_now.get(path)):
                self.restored.add(path)
            else:
                self._plan(path, then)

    def holds(self, folder: str) -> bool:
        """Whether both captures have the inside of a submodule there."""
        return folder in self._now and folder in self._then

    def knows(self, path: str) -> bool:
        """Whether it is a file or folder inside a submodule, now or then."""
        is_there = os.path.lexists(self._outer.path / path) and not self._then.keys().isdisjoint(ancestors_of(path))
        return is_there or any(f"{each.path}/".startswith(f"{path}/") for each in self.changes)

    def provides(self, path: str) -> bool:
        """Whether its content is not among the checkpoint's blobs."""
        return path in self._committed or path in self.links

    def content_of(self, path: str) -> bytes:
        if path in self.links:
            return self.links[path]
        file = self._committed[path]
        return os.fsencode(os.readlink(file)) if file.is_symlink() else file.read_bytes()

    def _by_submodule(self, capture: Capture) -> dict[str, dict[str, Entry]]:
        trees, grouped = self._contents.trees, dict[str, dict[str, Entry]]()
        states = states_in(capture, trees, self._contents.objects)
        for path, _, entry in trees.differences(trees.empty, files_in(capture, trees)):
            assert entry
            grouped.setdefault(max(states.keys() & ancestors_of(path), key=len), {})[path] = entry
        return grouped

    def _plan(self, path: str, then: Submodule) -> None:
        now, saved_now, saved_then = self._now.get(path), self._files_now.get(path, {}), self._files_then.get(path, {})
        admin_dir = self._admin_dir(path, then)
        repository = _Repository(str(admin_dir), str(self._scratch / os.urandom(8).hex()))
        is_busy = admin_dir and now and now.head != then.head and state_files(admin_dir) is not None
        if not admin_dir or is_busy or not repository.resolve(then.head):
            self.left_alone[path] = Reason.REPOSITORY
            self.changes += (  # what nothing else holds comes back all the same
                Difference(file, saved_now.get(file), new)
                for file, new in saved_then.items()
                if saved_now.get(file) != new
            )
            return
        self.restored.add(path)
        if now is None:
            self.links[f"{path}/.git"] = git_file_for(os.path.relpath(admin_dir, self._outer.path / path))
        index, committed = repository.index() | (now.index if now else {}), repository.index_at(then.head)
        old = _files(path, index, now, saved_now) if now else {}
        new = _files(path, committed, then, saved_then)
        differing = {file for file, _ in old.items() ^ new.items()}
        rules = {f"{path}/{name}" for name in ignore_files_of(file[len(path) + 1 :] for file in old.keys() - new)}
        self._check_out(repository, path, committed, ((differing | rules) & new.keys()) - saved_then.keys())
        for file in rules & saved_then.keys():
            (draft := Path(repository.stand_in, file[len(path) + 1 :])).parent.mkdir(parents=True, exist_ok=True)
            draft.write_bytes(self._contents.objects.read(saved_then[file].oid))
        untracked_then = (file[len(path) + 1 :] for file in old.keys() - new)
        doubtful = [name for name in untracked_then if not then.index.get(name, committed.get(name))]
        for name in ignored_by_rules_in(admin_dir, Path(repository.stand_in), doubtful):
            differing.remove(f"{path}/{name}")
            self.left_alone[f"{path}/{name}"] = Reason.IGNORED_THEN
        for file in sorted(differing):
            if file in saved_now or file not in old:
                self.changes.append(Difference(file, old.get(file), new.get(file)))
            elif (on_disk := self._if_as_committed(path, file, old[file])) or file in new:
                self.changes.append(Difference(file, on_disk, new.get(file)))
        if self._is_whole:
            self._plan_move(repository, path, then, index, committed | then.index)

    def _admin_dir(self, path: str, then: Submodule) -> Path | None:
        """Git keeps the repository of a submodule whose folder was deleted."""
        if os.path.lexists(self._outer.path / path / ".git"):
            inner = checkout_at(self._outer.path / path) if path in self._now else None
            return inner.admin_dir if inner else None
        if not then.kept_in or any(each.kept_in == then.kept_in for each in self._now.values()):
            return None
        kept = (self._outer.admin_dir / then.kept_in).resolve()
        return kept if self._outer.admin_dir in kept.parents and (kept / "HEAD").exists() else None

    def _check_out(self, repository: _Repository, path: str, committed: _Index, files: Collection[str]) -> None:
        """Into the stand-in, with git's conversions."""
        if names := [file[len(path) + 1 :] for file in files]:
            index_file = f"{repository.stand_in}.index"
            repository.stage(committed, self._id_chars, GIT_INDEX_FILE=index_file)
            writing = ("checkout-index", "-z", "--stdin")
            repository.git(*writing, stdin=nul_ended(names), GIT_INDEX_FILE=index_file)
            self._committed |= {f"{path}/{name}": Path(repository.stand_in, name) for name in names}

    def _if_as_committed(self, path: str, file: str, entry: Entry) -> Entry | None:
        """With the id of its bytes, which git may have converted. None if it has an edit that git does not report."""
        place, inner = f"{self._outer.path}/{file}", checkout_at(self._outer.path / path)
        if not (inner and stat_if_there(place) and (raw := blob_id(place, like=entry.oid))):
            return None
        if raw != entry.oid and entry.mode != LINK:
            adding = ("hash-object", "--", file[len(path) + 1 :])
            if stand_in_git(inner.admin_dir, inner.path, *adding, env={}, ok_codes=None).text == entry.oid:
                return entry._replace(oid=raw)
        return entry if raw == entry.oid else None

    def _plan_move(self, repository: _Repository, path: str, then: Submodule, index: _Index, wanted: _Index) -> None:
        names = [name for name in {*index, *wanted} if index.get(name, []) != wanted.get(name, [])]
        self._give_back(repository, {entry.oid for name in names for entry in then.index.get(name, ())})
        is_on_branch = then.branch and repository.resolve(BRANCHES + then.branch) == then.head
        before = _Side(repository.head(), {name: index.get(name, []) for name in names})
        goal = f"{BRANCHES}{then.branch}" if is_on_branch else then.head
        after = _Side(goal, {name: wanted.get(name, []) for name in names})
        if before != after:
            self.moves.append(SubmoduleMove(repository, before, after, self._id_chars))
        if then.branch and not is_on_branch and before.head != goal:
            self.notes.append(f"In {path}, the branch {then.branch} has moved. It stays, and HEAD is detached.")

    def _give_back(self, repository: _Repository, blobs: set[str]) -> None:
        held = [oid for oid in blobs if self._contents.trees.entry(self._staged, oid)]
        answers = repository.git("cat-file", "--batch-check", stdin="".join(f"{oid}\n" for oid in held).encode())
        for line in answers.text.split("\n"):
            if line.endswith(" missing"):
                content = self._contents.objects.read(line.partition(" ")[0])
                repository.git("hash-object", "-w", "--no-filters", "--stdin", stdin=content)


def _files(path: str, unchanged: _Index, state: Submodule, saved: dict[str, Entry]) -> dict[str, Entry]:
    entries = {f"{path}/{each.path}": Entry(each.mode, each.oid) for stages in unchanged.values() for each in stages}
    for file in state.absent:
        entries.pop(file, None)
    return {file: entry for file, entry in entries.items() if entry.mode != SUBMODULE} | saved
