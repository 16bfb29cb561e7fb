"""Pushes one commit as one branch from one repository. It knows nothing of tasks."""

import os
import re
from pathlib import Path
from typing import NamedTuple

from stead.hostnode.git.command import GitResult, Lane, git, settings_environment
from stead.hostnode.git.default_branch import remote_names
from stead.hostnode.git.reader import BRANCHES
from stead.hostnode.git.readers.config import Settings, last_value
from stead.messages.errors import BranchMoved, GitFailed, NotFound
from stead.messages.hints import quoted

_TIMEOUT_S = 3600  # the pre-push hook may run a whole test suite
_LOGIN = re.compile(r"(?<=://)[^/@\s]*@")
_STALE = "(stale info)"
_BEHIND = ("(fetch first)", "(non-fast-forward)", _STALE)


class Destination(NamedTuple):
    remote: str  # a name, or a URL
    branch: str
    main_checkout: Path  # a relative path to the remote was written for this folder

    @property
    def shown_remote(self) -> str:
        return without_logins(self.remote)


class Sent(NamedTuple):
    was_there: bool
    replaced: str | None


def push_remote(root: Path, settings: Settings, branch: str) -> str:
    """In git's order. A branch that follows a local one names no remote."""
    keys = (f"branch.{branch}.pushRemote", "remote.pushDefault", f"branch.{branch}.remote")
    if chosen := next((value for key in keys if (value := last_value(settings, key)) not in (None, "", ".")), None):
        return chosen
    names = remote_names(settings)
    if len(names) == 1 or "origin" in names:
        return names[0] if len(names) == 1 else "origin"
    if names:
        raise NotFound(
            f"Nothing says which of the remotes {', '.join(names)} to push to.",
            hint=f"git -C {quoted(root)} config remote.pushDefault {quoted(names[0])}",
        )
    raise NotFound(f"{root} has no remote to push to.", hint=f"git -C {quoted(root)} remote add origin URL")


def send(root: Path, settings: Settings, source: str, to: Destination, replaceable: str | None) -> Sent:
    """`source` is a commit or a full ref name. Nothing there is replaced unless it is at exactly `replaceable`."""
    flag, summary, result = _push(root, settings, source, to, replaceable)
    if _STALE in summary:  # the branch may be gone from there, and then nothing needs replacing
        flag, summary, result = _push(root, settings, source, to, None)
    if result.code == 0:
        return Sent(flag == "=", replaceable if flag == "+" else None)
    if summary.startswith("[rejected]") and summary.endswith(_BEHIND):
        raise BranchMoved(
            f"The branch {to.branch} of {to.shown_remote} has commits that this one lacks, and that it did not push. "
            "Nothing was replaced.",
            hint=f"git -C {quoted(root)} pull --rebase -- {quoted(to.shown_remote)} {quoted(to.branch)}",
        )
    said = [line for line in result.text.split("\n") if "\t" not in line and line != "Done" and line[:3] != "To "]
    words = "\n".join(filter(None, (*said, summary, result.stderr.decode(errors="replace").strip())))
    raise GitFailed(f"{to.branch} could not be pushed to {to.shown_remote}: {without_logins(words)}")


def without_logins(text: str) -> str:
    return _LOGIN.sub("", text)


def urls_of(settings: Settings, remote: str) -> set[str]:
    return {remote, *(url for key in ("url", "pushurl") for url in settings.get(f"remote.{remote}.{key}", []))}


def _absolute_paths(settings: Settings, to: Destination) -> dict[str, str]:
    """Git would look for a relative path from the worktree, where the hook must run."""
    relative = (url for url in urls_of(settings, to.remote) - {*remote_names(settings)} if not os.path.isabs(url))
    found = (url for url in relative if any(os.path.exists(to.main_checkout / (url + end)) for end in ("", ".git")))
    return {f"url.{os.path.join(to.main_checkout, url)}.insteadOf": url for url in found}


def _push(
    root: Path, settings: Settings, source: str, to: Destination, lease: str | None
) -> tuple[str, str, GitResult]:
    """Returns git's flag and summary for the branch. A whole refspec leaves push.default and remote.*.push no say."""
    ref = BRANCHES + to.branch
    options = ["--porcelain", "--no-follow-tags", *([f"--force-with-lease={ref}:{lease}"] if lease else [])]
    if last_value(settings, "push.recurseSubmodules") == "only":
        options.append("--recurse-submodules=on-demand")
    overrides = {"push.autoSetupRemote": "false", **_absolute_paths(settings, to)}
    if to.remote in remote_names(settings):
        overrides[f"remote.{to.remote}.mirror"] = "false"
    result = git(
        root,
        *("push", *options, "--", to.remote, f"{source}:{ref}"),
        lane=Lane.EXTERNAL,
        env=settings_environment(overrides),
        ok_codes=None,
        timeout_s=_TIMEOUT_S,
    )
    rows = [row for line in result.text.split("\n") if len(row := line.split("\t")) == 3 and row[1].endswith(f":{ref}")]
    # A remote with several URLs has a row for each, and the least happy one counts.
    flag, _, summary = min(rows, key=lambda row: (row[0] != "!", row[0] != "+", row[0] == "="), default=["", "", ""])
    return flag, summary, result
