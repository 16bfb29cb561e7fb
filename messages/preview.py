"""What a delete would take and end, as only its host can tell."""

import msgspec

from stead.messages.kinds import Verb


class Asker(msgspec.Struct, frozen=True):
    """The process that asks. If it runs on the host's machine, it and its shell are no news to anyone."""

    machine: str
    pid: int


class Loss(msgspec.Struct, frozen=True):
    """What goes with one worktree, beyond the changes that its `GitState` shows."""

    branch: str | None = None  # deleted with it
    tip: str | None = None
    why_no_branch: str = ""
    commits: int = 0  # that no ref will hold once the whole delete is done
    inner_commits: int = 0  # that only its submodules, and the clones among its files, have
    hidden_edits: int = 0  # files that git was told to overlook
    autostashed: int = 0  # files
    operation: str | None = None  # such as a rebase
    operation_branch: str | None = None
    operation_commits: int = 0  # that only that branch holds, if it stays
    programs: list[str] = []  # that work in its folder, and are not stopped
    problem: str = ""  # why some of this is unknown


class Stopped(msgspec.Struct, frozen=True):
    """The processes that end in one workspace."""

    path: str
    repository_id: str | None
    running: list[str]  # Stead's names for them
    left_running: list[str]  # what they, or finished commands, started in the background


class DeletePreview(msgspec.Struct, frozen=True):
    """Both are by the workspace's id."""

    losses: dict[str, Loss] = {}
    stopped: dict[str, Stopped] = {}


class PreviewDelete(Verb[DeletePreview], frozen=True):
    """All that one delete does on this host, since its parts bear on each other. A refresh comes first.

    It is no query: it may find changes that raised no event, and the mirror must show them when it returns.
    """

    verb = "workspace.preview-delete"
    worktrees: list[str] = []
    with_branches: bool = False
    unregistered: list[str] = []
    processes: list[str] = []  # removed from workspaces that stay
    asker: Asker | None = None
    refs_only: bool = False  # no files and no processes are looked at
    staying_branches: dict[str, list[str]] = {}  # by repository: those that the desktop will not ask to have deleted
    lands: bool = False  # each HEAD lands first, and takes the commits of its submodules along
