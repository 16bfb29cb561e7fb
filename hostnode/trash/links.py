"""The files that tie a worktree and its submodules to their admin folders."""

import os
from collections.abc import Iterator
from pathlib import Path

from stead.actors.state.paths import is_within
from stead.hostnode.git.checkout import GITDIR, git_file_for, read_pointer
from stead.hostnode.machine.disk import exists, list_folder, read_if_there, writable
from stead.hostnode.objects.plumbing import plumb
from stead.hostnode.trash.entry import Link

# Git stops at a `.git` file that leads nowhere. Without one it would search upward, and might find another repository.
_CUT = GITDIR + b"/dev/null/this worktree was deleted; see `stead trash`\n"


def submodule_dirs(admin_dir: Path) -> Iterator[Path]:
    """The repositories of its submodules, at any depth. A submodule's name may have slashes."""
    pending = [admin_dir / "modules"]
    while pending:
        for child in (Path(found) for found in list_folder(pending.pop()) if found.is_dir(follow_symlinks=False)):
            if (child / "HEAD").is_file():
                yield child
                pending.append(child / "modules")
            else:
                pending.append(child)


def find_links(folder: Path, admin_dir: Path, *, has_folder: bool) -> list[Link]:
    """Of a missing folder, the links that it would have."""
    pairs = [(folder, admin_dir)]
    for module in submodule_dirs(admin_dir):
        checkout = Path(os.path.realpath(module / _setting(module / "config")))
        if is_within(checkout, folder) and (not has_folder or read_pointer(checkout / ".git", GITDIR) == module):
            pairs.append((checkout, module))
    return [
        Link(
            os.path.relpath(checkout, folder),
            os.path.relpath(admin, admin_dir),
            (checkout / ".git").read_bytes() if has_folder else b"",
        )
        for checkout, admin in pairs
    ]


def cut(folder: Path, links: list[Link]) -> None:
    """Git reuses admin names, so a straggler's commit would otherwise land in the next worktree of that name."""
    for link in links:
        if (file := folder / link.folder / ".git").is_file():
            overwrite(file, _CUT)


def join(folder: Path, admin_dir: Path, links: list[Link]) -> None:
    """Each link gets its old content where that is still right."""
    if not exists(folder / ".git"):
        (folder / ".git").touch()
    for link in links:
        checkout, admin = folder / link.folder, admin_dir / link.admin
        if not (file := checkout / ".git").is_file() or not admin.is_dir():
            continue
        overwrite(file, link.content)
        if read_pointer(file, GITDIR) != admin:
            is_absolute = admin == admin_dir and not _is_relative(admin / "gitdir")
            target = str(admin) if is_absolute else os.path.relpath(admin, checkout)
            overwrite(file, git_file_for(target))
        for config in (admin / "config", admin / "config.worktree"):
            if (old := _setting(config)) and Path(os.path.realpath(admin / old)) != checkout:
                plumb(admin.parent, "config", "--file", config, "core.worktree", os.path.relpath(checkout, admin))


def point_back(admin_dir: Path, dot_git: Path, *, seen_from: Path | None = None) -> None:
    """Tells an admin folder where its worktree is. A relative link stays one, `seen_from` where the folder will lie."""
    file = admin_dir / "gitdir"
    target = os.path.relpath(dot_git, seen_from or admin_dir) if _is_relative(file) else dot_git
    file.touch()
    overwrite(file, os.fsencode(target) + b"\n")


def attach(admin_dir: Path, common_dir: Path) -> None:
    """Makes an admin folder usable by git where it lies now."""
    in_place = admin_dir.parent == common_dir / "worktrees"
    content = b"../..\n" if in_place else os.fsencode(common_dir) + b"\n"
    if read_if_there(admin_dir / "commondir") != content:
        overwrite(admin_dir / "commondir", content)


def overwrite(file: Path, content: bytes) -> None:
    """In place, which needs no free space and leaves the mode and every time as they were."""
    before = file.stat()
    with writable(file), open(file, "r+b", buffering=0) as opened:
        opened.write(content.ljust(before.st_size, b"\n"))
        opened.truncate(len(content))
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def _is_relative(gitdir_file: Path) -> bool:
    return read_if_there(gitdir_file)[:1] not in (b"", b"/")


def _setting(config: Path) -> str:
    if b"worktree" not in read_if_there(config).lower():
        return ""
    # From outside, since git will not start in a repository whose `core.worktree` is gone.
    return plumb(config.parent.parent, "config", "--file", config, "--get", "core.worktree", ok_codes=(0, 1)).text
