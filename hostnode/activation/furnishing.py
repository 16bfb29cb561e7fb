"""What a worktree gets before its first script, and why outside code gets none of it yet."""

import os

from stead.hostnode.activation.approvals import Approvals
from stead.hostnode.activation.copying import INCLUDE_FILE, copy_ignored
from stead.hostnode.activation.located import LocatedWorkspace
from stead.hostnode.activation.settings import SettingsFile
from stead.hostnode.creation.hooks import catch_up, find_hooks, is_put_off
from stead.hostnode.runtime.cancellation import cancelled_after
from stead.hostnode.workspaces.catalog import Catalog

_LONGEST_HOOK_S = 600  # a delete waits for it


def reason_to_wait(catalog: Catalog, approvals: Approvals, workspace: LocatedWorkspace, settings: SettingsFile) -> str:
    """Empty if its code is the project's own or approved, or if there is nothing to hold back."""
    checkout, repository = workspace.checkout, workspace.repository()
    if not (checkout and repository and (outside := approvals.outside_code(workspace))):
        return ""
    reader = catalog.reader(repository.common_dir)
    has_hooks = find_hooks(repository, reader, "post-checkout") or reader.config("core.hookspath")
    if settings.scripts or _names_files(workspace, settings.copy) or (has_hooks and is_put_off(checkout)):
        return (
            f"Its code is from {outside.text}, outside the project's branches. "
            "Until you approve that, no script or hook runs there and no file is copied."
        )
    return ""


def furnish(catalog: Catalog, workspace: LocatedWorkspace, patterns: list[str]) -> None:
    """Whatever does not go as the user meant becomes a start note."""
    checkout, repository = workspace.checkout, workspace.repository()
    if not (checkout and repository and checkout.is_linked):
        return
    if is_put_off(checkout):
        with cancelled_after(_LONGEST_HOOK_S):
            catalog.add_start_notes(workspace.id, catch_up(repository, catalog.reader(checkout.common_dir), checkout))
    if _names_files(workspace, patterns) and (source := workspace.model()) != workspace.path:
        lacking = "Nothing was copied, because the repository is bare and its default branch has no worktree."
        said = catalog.record(workspace.id).start_notes or ()
        notes = copy_ignored(source, workspace.path, patterns, said) if source else [lacking]
        catalog.add_start_notes(workspace.id, notes)


def _names_files(workspace: LocatedWorkspace, patterns: list[str]) -> bool:
    roots = filter(None, (workspace.path, workspace.model()))
    return bool(patterns) or any(os.path.isfile(root / INCLUDE_FILE) for root in roots)
