"""A branch's own section of the repository's settings, which names its upstream."""

from collections.abc import Mapping
from pathlib import Path

from stead.hostnode.git.command import git
from stead.hostnode.git.locks import Locks
from stead.hostnode.git.profiles import PLUMBING

Upstream = tuple[str, str]  # a remote, and the branch's full name there


def configured_upstream(branch: str, settings: Mapping[str, list[str]]) -> Upstream | None:
    """The remote may also be a URL, or a dot. Of several values, git takes the last remote and the first branch."""
    remotes, merges = settings.get(f"branch.{branch}.remote"), settings.get(f"branch.{branch}.merge")
    return (remotes[-1], merges[0]) if remotes and merges else None


def set_upstream(common_dir: Path, branch: str, upstream: Upstream) -> None:
    for key, value in zip(("remote", "merge"), upstream, strict=True):
        set_on_branch(common_dir, branch, key, value)


def set_on_branch(common_dir: Path, branch: str, key: str, value: str) -> None:
    setting = ("config", "--local", "--", f"branch.{branch}.{key}", value)
    git(common_dir, *setting, profile=PLUMBING, locks=Locks.on(common_dir, "config"))
