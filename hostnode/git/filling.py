"""Checking out a worktree's files."""

from collections.abc import Sequence
from functools import partial

from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.command import Lane, git, nul_ended
from stead.hostnode.git.locks import Locks

_PAGE_BYTES = 4096


def check_out(checkout: Checkout, guard: Sequence[int], locks: Locks, *, workers_configured: bool) -> None:
    """The command that `git worktree add` itself runs, on every core."""
    parallel = () if workers_configured else ("-c", "checkout.workers=0")
    git(
        checkout.path,
        *parallel,
        "reset",
        "--hard",
        "--quiet",
        "--no-recurse-submodules",
        lane=Lane.SLOW,
        pass_fds=guard,
        locks=locks,
    )


def resume_check_out(checkout: Checkout, guard: Sequence[int]) -> None:
    """Writes the files that an interrupted checkout did not, and overwrites nothing that a person wrote since."""

    run = partial(git, checkout.path, lane=Lane.SLOW, pass_fds=guard)
    (checkout.admin_dir / "index.lock").unlink(missing_ok=True)  # the guard shows that its git is dead
    if not (checkout.admin_dir / "index").exists():
        run("reset", "--mixed", "--quiet")
    run("update-index", "-q", "--unmerged", "--refresh")
    for name in run("diff-files", "--name-only", "-z", "--diff-filter=M").fields:
        file = checkout.path / name
        # A write that was cut off leaves whole pages, most often none.
        cut_off = file.is_file() and not file.is_symlink() and file.stat().st_size % _PAGE_BYTES == 0
        if cut_off and run("cat-file", "--filters", f":0:{name}").stdout.startswith(file.read_bytes()):
            file.unlink()
    absent, in_conflict = run("ls-files", "-z", "--deleted").fields, run("ls-files", "-z", "--unmerged").fields
    if names := set(absent).difference(entry.partition("\t")[2] for entry in in_conflict):
        run("checkout-index", "--index", "--quiet", "-z", "--stdin", stdin=nul_ended(sorted(names)))
