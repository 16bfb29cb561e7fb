"""The ignored files that `copy` names, on their way from the user's checkout to the same one on another host."""

import hashlib
import io
import os
import re
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec

from stead.actors.keys import Key, KeyType
from stead.actors.state.formats import Format
from stead.hostnode.activation.copying import INCLUDE_FILE, files_to_copy
from stead.hostnode.activation.located import locate
from stead.hostnode.activation.originals import Unfit, originals_of
from stead.hostnode.activation.settings import SETTINGS_FILE
from stead.hostnode.callers.acting import masked
from stead.hostnode.creation.ignored import ignored_among, list_untracked
from stead.hostnode.git.command import ask_git
from stead.hostnode.machine.disk import read_if_there
from stead.hostnode.runtime.definition import Call, handles
from stead.hostnode.transfers.keys import on_its_own
from stead.hostnode.workspaces.catalog import Catalog
from stead.messages.errors import BadMessage, Busy, NotReady, PathTaken, TooLarge
from stead.messages.transfers import (
    MAX_FILES,
    MAX_FILES_BYTES,
    CompareFiles,
    ListNamedFiles,
    NamedFile,
    ReadFilePart,
    RemoveSentFiles,
    SentFileState,
    WriteFilePart,
)

_KEY = KeyType("named files")
_PART_BYTES = 256 * 1024
_MAX_ARRIVING = 16
_LEDGER = "stead-sent-files"
_FORMAT = Format(1, field="version")
# With the spellings of `.git` on NTFS and HFS+.
_UNSAFE_PART = re.compile(
    r"(?is)\.{0,2}|(\.git|git~1)[. ]*([:\\].*)?|.*[\0\n\r\u200c-\u200f\u202a-\u202e\u206a-\u206f\ufeff].*"
)


class _Ledger(msgspec.Struct):
    """What was sent, which alone may be replaced or removed."""

    version: int = _FORMAT.version
    digests: dict[str, list[str]] = {}  # by path; the one before stays, in case the host dies while it writes


def _in_turn(verb: CompareFiles | WriteFilePart | RemoveSentFiles) -> list[Key]:
    return [_KEY(verb.repository_id)]


class NamedFiles:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._arriving: dict[str, io.BufferedRandom] = {}  # files without a name, so that a cut leaves none behind

    @handles(ListNamedFiles, keys=on_its_own)
    def _list(self, verb: ListNamedFiles, call: Call) -> list[NamedFile]:
        workspace = locate(self._catalog, verb.workspace_id)
        if (model := workspace.model()) is None:
            return []
        named, paths = files_to_copy(model, workspace.path, workspace.settings().copy), set[str]()
        for path in named:
            with suppress(Unfit):
                paths.update(originals_of(path, model, workspace.path, named))
        if any((model / name).is_file() for name in (SETTINGS_FILE, INCLUDE_FILE)):
            # If no commit brings them, the other host would not know what to copy.
            paths.update(list_untracked(model, "--", SETTINGS_FILE, INCLUDE_FILE))
        found = {path: (model / path).stat() for path in sorted(paths) if _is_safe(path) and (model / path).is_file()}
        if len(found) > MAX_FILES or sum(each.st_size for each in found.values()) > MAX_FILES_BYTES:
            raise TooLarge(
                f"`copy` names more than the {MAX_FILES:,} files or {MAX_FILES_BYTES // 10**6} MB that can be sent to "
                f"a host. Let [prepare] in {SETTINGS_FILE} make the large ones.",
                hint="",
            )
        return [
            NamedFile(path, each.st_size, _digest(model / path), bool(each.st_mode & stat.S_IXUSR))
            for path, each in found.items()
        ]

    @handles(ReadFilePart, keys=on_its_own)
    def _read(self, verb: ReadFilePart, call: Call) -> bytes:
        with open(self._places(verb.repository_id)[0] / _checked(verb.path), "rb") as file:
            file.seek(verb.offset)
            return file.read(min(_PART_BYTES, call.max_result_bytes // 2))

    @handles(CompareFiles, keys=_in_turn)
    def _compare(self, verb: CompareFiles, call: Call) -> list[SentFileState]:
        model, common_dir = self._places(verb.repository_id)
        ledger = _read_ledger(common_dir)
        return [_state(model, file, ledger) for file in verb.files]

    @handles(WriteFilePart, keys=_in_turn)
    def _write(self, verb: WriteFilePart, call: Call) -> None:
        model, common_dir = self._places(verb.repository_id)
        with ExitStack() as dropping:
            content = self._arriving.pop(verb.attempt, None) or tempfile.TemporaryFile(dir=common_dir)  # noqa: SIM115
            dropping.enter_context(content)
            if content.tell() != verb.offset:
                raise Busy(f"The start of {verb.file.path} is no longer on the host. Run the command again.")
            content.write(verb.data)
            if verb.data and content.tell() < verb.file.size:
                self._arriving[verb.attempt] = content
                dropping.pop_all()
                for attempt in [*self._arriving][:-_MAX_ARRIVING]:
                    self._arriving.pop(attempt).close()
            else:
                _put_in_place(content, verb.file, model, common_dir)

    @handles(RemoveSentFiles, keys=_in_turn)
    def _remove(self, verb: RemoveSentFiles, call: Call) -> list[str]:
        model, common_dir = self._places(verb.repository_id)
        sent = _read_ledger(common_dir).digests
        removed = [path for path in sent if _own_digest(model, path) in sent[path] and not _is_tracked(model, path)]
        for path in removed:
            (model / path).unlink()
        (common_dir / _LEDGER).unlink(missing_ok=True)
        return removed

    def _places(self, repository_id: str) -> tuple[Path, Path]:
        repository = self._catalog.repository(repository_id)
        if (model := locate(self._catalog, repository_id).model()) is None:
            raise NotReady(f"{repository.path} is bare, and its default branch has no worktree to hold files.", hint="")
        return model, repository.common_dir


def _put_in_place(content: io.BufferedRandom, file: NamedFile, model: Path, common_dir: Path) -> None:
    content.seek(0)
    if hashlib.file_digest(content, "sha256").hexdigest() != file.digest:
        raise Busy(f"{file.path} changed while it was being sent. Run the command again.")
    ledger = _read_ledger(common_dir)
    if _state(model, file, ledger) is SentFileState.OWN:
        raise PathTaken(f"The host has its own {file.path}, which is left alone.")
    if not ignored_among(model, [file.path]):  # its checkout may be on an older commit
        (common_dir / "info").mkdir(exist_ok=True)
        with open(common_dir / "info" / "exclude", "ab") as excludes:
            excludes.write(b"\n/%s\n" % re.sub(rb"[\\*?\[ ]", rb"\\\g<0>", os.fsencode(file.path)))
    ledger.digests[file.path] = [file.digest, *filter(None, [_own_digest(model, file.path)])]
    _FORMAT.write(common_dir / _LEDGER, ledger)
    *folders, name = file.path.split("/")
    # The name is the same each time, so that the next file overwrites what a kill has left.
    with _entered(model, folders) as folder, _removed_afterwards(common_dir / f"{_LEDGER}.new") as arriving:
        with open(os.open(arriving, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as written:
            content.seek(0)
            shutil.copyfileobj(content, written)
            os.fchmod(written.fileno(), 0o700 if file.is_executable else 0o600)
        os.rename(arriving, name, dst_dir_fd=folder)


@contextmanager
def _removed_afterwards(file: Path) -> Iterator[Path]:
    try:
        yield file
    finally:
        file.unlink(missing_ok=True)


@contextmanager
def _entered(root: Path, folders: list[str]) -> Iterator[int]:
    """Makes them, and follows no link."""
    with ExitStack() as opened:
        opened.callback(os.close, current := os.open(root, os.O_RDONLY | os.O_DIRECTORY))
        for name in folders:
            with suppress(FileExistsError):
                os.mkdir(name, masked(0o777), dir_fd=current)
            current = os.open(name, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=current)
            opened.callback(os.close, current)
        yield current


def _state(model: Path, file: NamedFile, ledger: _Ledger) -> SentFileState:
    digest = _own_digest(model, _checked(file.path))
    if digest == file.digest:
        return SentFileState.SAME
    if digest not in (None, *ledger.digests.get(file.path, ())) or _is_tracked(model, file.path):
        return SentFileState.OWN
    return SentFileState.OUTDATED if digest else SentFileState.LACKING


def _own_digest(model: Path, path: str) -> str | None:
    """None if nothing is there. Empty for anything but a plain file in plain folders of this very repository."""
    for above in (model / each for each in Path(path).parents[:-1]):
        if os.path.lexists(above) and (above.is_symlink() or not above.is_dir() or os.path.lexists(above / ".git")):
            return ""
    if not os.path.lexists(file := model / path):
        return None
    return _digest(file) if file.is_file() and not file.is_symlink() else ""


def _is_tracked(model: Path, path: str) -> bool:
    return bool(ask_git(model, "ls-files", "--", path).stdout)


def _digest(file: Path) -> str:
    with open(file, "rb") as content:
        return hashlib.file_digest(content, "sha256").hexdigest()


def _is_safe(path: str) -> bool:
    return not any(map(_UNSAFE_PART.fullmatch, path.split("/")))


def _checked(path: str) -> str:
    if not _is_safe(path):
        raise BadMessage(f"{path[:200]!r} is not a path among a checkout's files.", hint="")
    return path


def _read_ledger(common_dir: Path) -> _Ledger:
    stored = read_if_there(common_dir / _LEDGER)
    return _FORMAT.decode(stored, _Ledger, common_dir / _LEDGER) if stored else _Ledger()
