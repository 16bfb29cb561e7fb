"""A clone grows in the state folder, where a later try finds it, and moves to its place once it is whole."""

import errno
import hashlib
import os
import shutil
import time
from pathlib import Path

from stead.actors.state.home import flush_folder
from stead.hostnode.callers.acting import make_folders, masked
from stead.hostnode.creation.submodules import RECEIVED_FILE, declared, module_folders
from stead.hostnode.git.checkout import Checkout, checkout_at
from stead.hostnode.git.command import Lane, git
from stead.hostnode.git.profiles import ASKING
from stead.hostnode.machine.disk import list_folder, read_if_there, remove_tree, remove_what_can_go
from stead.hostnode.transfers.large_files import LargeFileStores
from stead.hostnode.transfers.stores import begin
from stead.hostnode.workspaces.locating import host_path
from stead.messages.errors import NotFound, PathTaken
from stead.messages.naming import numbered, slug
from stead.messages.transfers import ClonePlace

_KEPT_S = 24 * 3600
_CHECKING_OUT = ASKING._replace(
    settings=("checkout.workers=0", "submodule.recurse=false"),
    environment={**ASKING.environment, "GIT_LITERAL_PATHSPECS": "0", "GIT_LFS_SKIP_SMUDGE": "1"},
    timeout_s=None,
    runs_hooks=False,
)


class Clones:
    def __init__(self, home: Path) -> None:
        self._usual_parent = home / "repositories"
        self._growing = home / "host" / "clones"

    def place(self, project_id: str, name: str, wanted: str | None) -> ClonePlace:
        self.forget_old()
        usual = (self._usual_parent / each for each in numbered(slug(name)))
        beside = None
        for path in usual if wanted is None else [host_path(wanted)]:
            if (owner := read_if_there(path / ".git" / RECEIVED_FILE)) == project_id.encode():
                return ClonePlace(str(path), is_finished=True)
            if _is_free(path):
                return ClonePlace(str(path), is_finished=False, beside=beside)
            if owner:
                beside = str(path)
        raise _taken(path)

    def growing(self, project_id: str, path: str, object_format: str | None = None) -> Checkout:
        """With a format it is begun if it is not there."""
        folder = self._growing / hashlib.sha256(os.fsencode(f"{project_id} {path}")).hexdigest()[:32]
        if object_format and not (folder / ".git").is_dir():
            begin(folder / ".git", object_format)
        if (checkout := checkout_at(folder)) is None:
            raise NotFound("The host no longer has the clone that was begun. Run the command again.", hint="")
        os.utime(folder)
        return checkout

    def finish(self, project_id: str, path: Path, growing: Checkout) -> list[str]:
        _clear_files(growing)
        notes = _check_out(growing.path)
        (growing.admin_dir / RECEIVED_FILE).write_text(project_id)
        if not _is_free(path):
            raise _taken(path)
        growing.path.chmod(path.stat().st_mode if path.exists() else masked(0o777))
        if path.parent == self._usual_parent:  # others may be able to read the state folder
            self._usual_parent.mkdir(mode=0o700, exist_ok=True)
        make_folders(path.parent)
        try:
            growing.path.rename(path)  # which fails on a folder that holds anything
        except OSError as error:
            if error.errno != errno.EXDEV:
                raise
            _move_across(growing.path, path)
        flush_folder(path.parent)
        return list(dict.fromkeys(notes))

    def forget_old(self) -> None:
        for found in list_folder(self._growing):
            if time.time() - found.stat().st_mtime > _KEPT_S:
                remove_what_can_go(Path(found))


def _is_free(path: Path) -> bool:
    nearest = next(folder for folder in (path, *path.parents) if os.path.lexists(folder))
    return nearest.is_dir() and (nearest != path or not (os.listdir(path) or os.path.ismount(path)))


def _taken(path: Path) -> PathTaken:
    return PathTaken(
        f"Something is already at {path} on that host. Choose another --path, or add it if it is this repository.",
        hint="stead project add PATH --host HOST --name PROJECT",
    )


def _clear_files(growing: Checkout) -> None:
    """Of a checkout that was cut short."""
    for found in list_folder(growing.path):
        if found.name != ".git":
            remove_tree(Path(found))
    for folder, _, names in os.walk(growing.admin_dir):
        for name in names:
            if name.endswith(".lock") or (name == "index" and "HEAD" in names and "config" in names):
                os.unlink(f"{folder}/{name}")


def _check_out(root: Path, *, has_files: bool = False) -> list[str]:
    def here(*args: str, must: bool = True) -> bool:
        return git(root, *args, profile=_CHECKING_OUT, lane=Lane.SLOW, ok_codes=(0,) if must else None).code == 0

    checkout, notes = checkout_at(root), []
    if not (checkout and (has_files or here("rev-parse", "--quiet", "--verify", "HEAD", must=False))):
        return []
    if not has_files:
        here("read-tree", "--reset", "-u", "HEAD")
    if LargeFileStores([checkout.common_dir]).has_any():
        if here("config", "filter.lfs.clean", must=False) or here(
            "lfs", "install", "--local", "--skip-repo", must=False
        ):
            here("lfs", "checkout")
        else:
            notes.append("The host has no git-lfs, so LFS files are only pointers there. Their content has arrived.")
    for name, path in declared(root).items() if (root / ".gitmodules").is_file() else ():
        has_arrived = any((folder / RECEIVED_FILE).exists() for folder in module_folders(checkout.admin_dir, name))
        update = ("submodule", "--quiet", "update", "--init", "--checkout", "--force", "--no-fetch")
        if has_arrived and here(*update, "--", f":(literal){path}", must=False):
            notes += _check_out(root / path, has_files=True)
        else:
            notes.append(f"The submodule {path} is not checked out, because the source lacks its commit.")
    return notes


def _move_across(source: Path, target: Path) -> None:
    beside = target.with_name(f".stead-{source.name}")
    remove_tree(beside)
    try:
        shutil.copytree(source, beside, symlinks=True)
        beside.rename(target)
    finally:
        remove_what_can_go(beside)
    remove_what_can_go(source)
