"""Git's rebase and merge need a clean worktree, so uncommitted work waits aside while a conflict is solved.

It waits as the operation's autostash. No branch has that, so no push sends it. Git gives it back however the operation
ends, and checkpoints, the trash and a move all keep it. While Stead itself runs git, it holds the work instead, under a
checkpoint: git would unstage it, and after a conflict leave it on the stash list, which every worktree shares.
"""

from collections.abc import Collection

from stead.actors.state.home import write_atomically
from stead.hostnode.git.command import failure, nul_ended
from stead.hostnode.machine.disk import exists, read_if_there
from stead.hostnode.rewinding.swapping import WrittenMeanwhile
from stead.hostnode.updating.merging import merge_trees, stand_in
from stead.hostnode.updating.unmerged import edited_paths, stage, unmerged_paths, unstage
from stead.hostnode.updating.worktree import Worktree

ACTION = "stead update"  # begins each entry of the reflog
_OF_A_REBASE, _OF_A_MERGE = "rebase-merge/autostash", "MERGE_AUTOSTASH"


def park(worktree: Worktree) -> str | None:
    """Returns a stash, if there is work. Untracked files stay. `WrittenMeanwhile` means that nothing was changed."""
    staged = worktree.git("write-tree").text
    stage(worktree, edited_paths(worktree))
    files = worktree.git("write-tree").text
    if staged == files == worktree.reader.tree_of(worktree.head):
        return None
    stash = stand_in(worktree, files, [worktree.head, stand_in(worktree, staged, [worktree.head])])
    # Unlike a hard reset, this refuses to overwrite what was saved just now.
    if worktree.git("read-tree", "-m", "-u", "--no-recurse-submodules", files, worktree.head, ok_codes=None).code:
        _set_index(worktree, staged, spared=())
        raise WrittenMeanwhile([])
    return stash


def hand_to_git(worktree: Worktree, stash: str, operation: str) -> None:
    if operation == "rebase":
        write_atomically(worktree.checkout.admin_dir / _OF_A_REBASE, f"{stash}\n".encode())
    else:
        worktree.git("update-ref", _OF_A_MERGE, stash)


def held_by_git(worktree: Worktree) -> str | None:
    stash = read_if_there(worktree.checkout.admin_dir / _OF_A_REBASE).decode(errors="replace").strip()
    return stash or worktree.ask("rev-parse", "--quiet", "--verify", _OF_A_MERGE, ok_codes=(0, 1)).text or None


def take_from_git(worktree: Worktree) -> str | None:
    stash, file = held_by_git(worktree), worktree.checkout.admin_dir / _OF_A_REBASE
    if stash and exists(file):
        file.unlink()
    elif stash:
        worktree.git("update-ref", "-d", _OF_A_MERGE)
    return stash


def unpark(worktree: Worktree, stash: str) -> list[str]:
    """What was staged is staged again. Where the work conflicts with HEAD, it leaves unmerged files.

    Returns the paths where only the staged version conflicts, which are left unstaged.
    """
    settings = ("-c", "merge.directoryRenames=false", "-c", "rerere.autoUpdate=false", "-c", "stash.index=false")
    result = worktree.git(
        *settings, "stash", "apply", "--quiet", "--", stash, env={"GIT_REFLOG_ACTION": ACTION}, ok_codes=None
    )
    unmerged = unmerged_paths(worktree)
    if result.code and not unmerged:
        raise failure(["stash", "apply"], result)
    if unmerged:  # one that `git cherry-pick --no-commit` left would pass this conflict off as its own
        (worktree.checkout.admin_dir / "MERGE_MSG").unlink(missing_ok=True)
    staged = merge_trees(worktree, f"{stash}^1", "HEAD", f"{stash}^2", None, "merge.directoryRenames=false")
    _set_index(worktree, staged.tree, spared={*unmerged, *staged.conflicts, *staged.moved_aside})
    unstage(worktree, unstaged := [path for path in staged.conflicts if path not in unmerged])
    _add_intents(worktree, stash, spared=unmerged)
    return unstaged


def _add_intents(worktree: Worktree, stash: str, spared: Collection[str]) -> None:
    """A stash has no untracked file, so one that its index lacks was added with --intent-to-add."""
    listing = ("diff-tree", "-r", "-z", "--name-only", "--diff-filter=A", f"{stash}^2", stash)
    meant = [path for path in worktree.ask(*listing).fields if path not in spared]
    if wanted := [f":(literal){path}" for path in meant if exists(worktree.path / path)]:
        adding = ("add", "--intent-to-add", "--force", "--sparse", "--pathspec-from-file=-", "--pathspec-file-nul")
        worktree.git(*adding, stdin=nul_ended(wanted))


def _set_index(worktree: Worktree, tree: str, spared: Collection[str]) -> None:
    listing = ("diff-index", "--cached", "--name-only", "-z", "--ignore-submodules=none", tree, "--")
    unstage(worktree, [path for path in worktree.ask(*listing).fields if path not in spared], tree)
