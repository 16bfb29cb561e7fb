"""Moves a worktree's files, index and HEAD together, and loses nothing that is written there meanwhile.

Git checks the new files out into an empty folder, with all its filters and sparse patterns. They are then swapped in.
"""

import os
import shutil
import stat
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path

from stead.hostnode.git import filters, hookless
from stead.hostnode.git.command import Lane, git, nul_ended, settings_environment
from stead.hostnode.git.hashing import blob_id
from stead.hostnode.git.profiles import Profile
from stead.hostnode.git.tree_changes import Listed
from stead.hostnode.machine.disk import stat_if_there
from stead.hostnode.rewinding import index
from stead.hostnode.rewinding.head import BranchMove, HeadMove, Position
from stead.hostnode.rewinding.swapping import Swap, WrittenMeanwhile
from stead.hostnode.rewinding.transaction import Transaction
from stead.hostnode.updating.carrying import Carried, index_info
from stead.hostnode.updating.merging import MERGED_AS_TEXT
from stead.hostnode.updating.worktree import Worktree
from stead.messages.errors import GitFailed

_PATHS_AT_ONCE = 200
_FEW_LATE_FILES = 8
_QUIETLY = Profile(("core.splitIndex=false", "submodule.recurse=false"), runs_hooks=False)


class Switch:
    """`run` raises `WrittenMeanwhile`, with nothing changed, if the worktree is no longer as it was captured."""

    def __init__(self, home: Path, worktree: Worktree, carried: Carried) -> None:
        self._worktree = worktree
        self._carried = carried
        self._transaction = Transaction(home, worktree.id, worktree.checkout, worktree.reader)
        self._draft = {"GIT_INDEX_FILE": str(self._transaction.index_draft)}
        self._noted_s: dict[str, int] | None = None  # when each new file last changed, if the index has that for all

    def run(self, commit: str, reason: str, verify: Callable[[Mapping[str, str]], None] | None = None) -> None:
        """`verify` sees the new files, and with its variables the new index. It refuses by raising."""
        worktree, carried = self._worktree, self._carried
        before = Position(worktree.branch, worktree.head)

        def settle() -> None:
            self._refresh_index()
            if verify:
                verify(self._draft)

        with self._transaction.begun(reason, locks_index=True, standing_in="") as changes:
            if Position(*worktree.reader.head(worktree.checkout)) != before:
                raise WrittenMeanwhile([])
            shutil.copy2(worktree.checkout.admin_dir / "index", self._transaction.index_draft)
            submodules = self._draft_all(changes.files)
            branch = BranchMove(worktree.branch, worktree.head, commit) if worktree.branch else None
            changes.head = HeadMove(before, Position(worktree.branch, commit), branch)
            with hookless.throughout(worktree.awaits_approval):
                self._transaction.carry_out(changes, has_new_index=True, settle=settle)
        for path, (old, new) in carried.files.items():
            with suppress(OSError):  # git takes a submodule without a folder for deleted
                if old.is_submodule and not new.exists:
                    changes.files.remove_folder_if_empty(path)
                elif path in submodules:
                    changes.files.make_folder(path)

    def _draft_all(self, swap: Swap) -> set[str]:
        """Returns the submodules that need a folder."""
        carried, folder = self._carried, Path(swap.side) / "checkout"
        folder.mkdir()
        first, last = carried.entries_to_set()
        if (first or last) and self._index_tree() != carried.staged_before:
            raise WrittenMeanwhile([])
        self._set_entries(first)
        try:
            self._git_in(folder, "read-tree", "-m", "-u", carried.view_before, carried.view)
        except GitFailed as failure:
            if "would be overwritten by merge" in failure.message:  # it was staged just now
                raise WrittenMeanwhile([]) from failure
            raise
        present, late = self._present_files()
        # A file outside the sparse patterns may be there all the same, and then stays there.
        if lacking := [p for p in present if carried.files[p].new.is_file and not os.path.lexists(folder / p)]:
            self._git_in(
                folder, "checkout-index", "--ignore-skip-worktree-bits", "-z", "--stdin", stdin=nul_ended(lacking)
            )
        self._set_entries(last)
        present |= self._take_in(late, folder)
        for path, old in present.items():
            if not carried.files[path].new.is_file:
                swap.remove(path, old)
        written_s = {}
        for path, (_, new) in carried.files.items():
            if new.is_file and (seen := stat_if_there(folder / path)):
                written_s[path] = int(seen.st_ctime)
                swap.adopt(path, present.get(path), folder / path)
        self._noted_s = None if first or last or lacking or late else written_s
        return {path for path, (_, new) in carried.files.items() if new.is_submodule and (folder / path).is_dir()}

    def _refresh_index(self) -> None:
        """Moving a file changes a time that git has noted, and that it compares in whole seconds."""
        worktree = self._worktree
        if self._noted_s is None or len(self._noted_s) > _PATHS_AT_ONCE:
            index.refresh(worktree.checkout, self._transaction.index_draft)
        elif stale := [
            f":(literal){path}"
            for path, noted_s in self._noted_s.items()
            if (seen := stat_if_there(worktree.path / path)) and int(seen.st_ctime) != noted_s
        ]:
            git(worktree.path, "add", "--refresh", "--", *stale, profile=_QUIETLY, env=self._draft, ok_codes=None)

    def _present_files(self) -> tuple[dict[str, str], list[str]]:
        """The id of the very bytes of each file that will be replaced, and those that the capture does not have."""
        worktree, files, found, late = self._worktree, self._carried.files, {}, []
        for path, (old, _) in files.items():
            if old.is_file and (seen := stat_if_there(worktree.path / path)):
                if stat.S_ISDIR(seen.st_mode) or not (oid := blob_id(f"{worktree.path}/{path}", like=old.oid)):
                    raise WrittenMeanwhile([path])
                found[path] = oid
        converted = iter([path for path, oid in found.items() if oid != files[path].old.oid])
        while paths := list(islice(converted, _PATHS_AT_ONCE)):
            oids = worktree.git("hash-object", "--", *paths, ok_codes=None).text.split()
            late += [p for p, oid in zip(paths, [*oids, *paths], strict=False) if oid != files[p].old.oid]
        return found, late

    def _take_in(self, late: Sequence[str], folder: Path) -> dict[str, str]:
        """Merges what was written since the capture into the new files, and returns the ids of the bytes that it read.

        Beginning again takes many processes, so it would never overtake an agent that keeps writing.
        """
        worktree, files, found = self._worktree, self._carried.files, {}
        if not late:
            return {}
        if len(late) > _FEW_LATE_FILES or not all(side.is_plain_file for path in late for side in files[path]):
            raise WrittenMeanwhile([*late])
        if {*worktree.attribute("merge", late).values()} - MERGED_AS_TEXT:
            raise WrittenMeanwhile([*late])
        captured, written = folder.with_name("captured"), folder.with_name("written")
        for path in late:
            reading = ("cat-file", "--filters", f"--path={path}", files[path].old.oid)
            captured.write_bytes(worktree.git(*reading, env=self._carried.scratch).stdout)
            written.unlink(missing_ok=True)
            with suppress(OSError):  # it has gone, or is a folder now
                shutil.copyfile(worktree.path / path, written, follow_symlinks=False)
            oid = not written.is_symlink() and written.exists() and blob_id(str(written), like=files[path].old.oid)
            if not oid or worktree.git("merge-file", "-q", folder / path, captured, written, ok_codes=None).code:
                raise WrittenMeanwhile([path])
            found[path] = oid
        return found

    def _index_tree(self) -> str:
        return self._worktree.git("write-tree", env=self._draft).text

    def _set_entries(self, entries: Mapping[str, Listed]) -> None:
        if entries:
            self._git_in(self._worktree.path, "update-index", "-z", "--index-info", stdin=index_info(entries))

    def _git_in(self, folder: Path, *args: str, stdin: bytes = b"") -> None:
        """Filters still start in the worktree, where their scripts are."""
        worktree = self._worktree
        environment = {**self._carried.scratch, **self._draft, "GIT_WORK_TREE": str(folder)}
        if moved := filters.moved({key: values[-1] for key, values in worktree.settings.items()}):
            environment |= settings_environment(moved) | {filters.FOLDER_VARIABLE: str(worktree.path)}
        git(worktree.path, *args, profile=_QUIETLY, lane=Lane.EXTERNAL, stdin=stdin, env=environment)
