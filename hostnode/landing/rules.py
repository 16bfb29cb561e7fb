"""The check and the strategy of a landing. They are the target's, so a task cannot edit its way past them."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path

from stead.hostnode.activation.located import LocatedWorkspace
from stead.hostnode.activation.settings import SETTINGS_FILE, SettingsFile, read_settings, settings_in
from stead.hostnode.git.checkout import checkout_at
from stead.hostnode.git.command import git
from stead.hostnode.git.reader import BRANCHES
from stead.hostnode.git.readers.by_command import head_target
from stead.messages.errors import GitFailed
from stead.messages.landing import Aim, Rules, Target


def rules_for(workspace: LocatedWorkspace, target: Target, aim: Aim | None) -> Rules:
    """The task's own come last. Those of an `aim` stand in for this repository's, which may be out of date."""
    targets = aim.rules if aim else targets_rules(workspace, target)
    return _first_of([targets, _rules_in(read_settings(workspace.path))])


def targets_rules(workspace: LocatedWorkspace, target: Target) -> Rules:
    """`workspace` is any in the target's repository."""
    return _first_of([*map(_rules_in, _sources(workspace, target))])


def _first_of(sources: list[Rules]) -> Rules:
    check = next((each.check for each in sources if each.check), None)
    return Rules(check, next((each.strategy for each in sources if each.strategy), None))


def _rules_in(settings: SettingsFile) -> Rules:
    return Rules(settings.land_check, settings.land_strategy)


def _sources(workspace: LocatedWorkspace, target: Target) -> Iterator[SettingsFile]:
    """The user's own checkout need not have committed its file. While it is on the target, that file comes first."""
    model = workspace.model() or workspace.repository_path
    checkout = checkout_at(model)
    if checkout and head_target(checkout.admin_dir) == BRANCHES + target.branch and target.onto == target.tip:
        yield read_settings(model)
    for commit in dict.fromkeys((target.onto, target.tip)):
        if workspace.checkout and (content := _committed(workspace.checkout.common_dir, commit)):
            yield settings_in(content, Path(f"{target.branch}:{SETTINGS_FILE}"))
    yield read_settings(model)


@lru_cache(64)
def _committed(common_dir: Path, commit: str) -> bytes:
    question = f"{commit}:{SETTINGS_FILE}\n".encode()
    answer = git(common_dir, "cat-file", "--batch", "--follow-symlinks", stdin=question, env={"GIT_DIR": "."})
    if answer.stdout.endswith(b" missing\n") and answer.stderr.strip():  # a partial clone could not fetch it
        raise GitFailed(f"The target's {SETTINGS_FILE} cannot be read: {answer.stderr.decode(errors='replace')}")
    header, _, content = answer.stdout.partition(b"\n")
    return content[:-1] if b" blob " in header else b""
