"""Stead: a git worktree for every task, on this machine or another.

Apps import from here alone. Each name is loaded on first use, so that a program pays only for what it uses.
"""

from stead.messages.version import VERSION

__version__ = VERSION


def __getattr__(name: str) -> object:
    if name not in _MODULES:
        raise AttributeError(f"module 'stead' has no attribute {name!r}")
    value = globals()[name] = getattr(__import__(f"stead.{_MODULES[name]}", fromlist=[name]), name)
    return value


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


# The rest is generated from the code by `./dev generate`.
_NAMES_BY_MODULE = {
    "_reporting": "report report_said",
    "actors.keys": "Key KeyType Rank",
    "actors.links.nats.access": "BrokerAccess Endpoint",
    "actors.links.nats.invitation": "Invitation",
    "actors.links.nats.joining": "Membership join read_token",
    "actors.links.nats.loading": "load_access",
    "desktopnode.asynchronous.node": "AsyncDesktopNode",
    "desktopnode.asynchronous.streams": "EventStream",
    "desktopnode.automations.runs": "Run RunCause",
    "desktopnode.automations.table": "Automation",
    "desktopnode.branches.api": "Branch",
    "desktopnode.broker.broker": "Broker BrokerStatus",
    "desktopnode.broker.roster": "Member",
    "desktopnode.catalog.projects": "Project ProjectRepository",
    "desktopnode.catalog.tasks": "DeletedTask Task",
    "desktopnode.catalog.views": "Attention Outcome ProcessSummary TaskRef Workspace",
    "desktopnode.conversations.search": "SearchHit",
    "desktopnode.conversations.table": "Conversation",
    "desktopnode.conversations.transcript": "MAX_MESSAGE_CHARS Message NewMessage",
    "desktopnode.deletion.plan": "DeletePlan Kept Removal Stop",
    "desktopnode.events.changes": (
        "AutomationChanged Change ConversationChanged Event HostChanged PendingDeleteChanged ProcessChanged "
        "ProjectChanged ResourceChanged RunChanged Snapshot TaskChanged WorkspaceChanged"
    ),
    "desktopnode.events.overview": "Overview",
    "desktopnode.forwarding.forward": "Forward ForwardedPort",
    "desktopnode.hosts.connector": "Host",
    "desktopnode.housekeeping.disk_use": "DiskReport HostUse WorkspaceUse",
    "desktopnode.housekeeping.judging": "Judgement Offer Spared",
    "desktopnode.landing.results": "LandPreview Landed Unlanded",
    "desktopnode.moving.api": "MovePreview Moved",
    "desktopnode.node": "DesktopNode",
    "desktopnode.preferences.agents": "NamedAgent",
    "desktopnode.preferences.reading": "UserSettings",
    "desktopnode.processes.api": "Process",
    "desktopnode.processes.attaching": "TerminalOutput",
    "desktopnode.processes.streams": "ProcessInput",
    "desktopnode.resources.api": "PendingDelete Resource",
    "desktopnode.review.api": "ConflictReport Diff",
    "desktopnode.runtime.definition": "DesktopHalf",
    "desktopnode.subtasks.api": "StartedSubtask",
    "desktopnode.transfers.files": "FileForHost",
    "desktopnode.trash.item": "TrashItem",
    "desktopnode.trash.restoring": "Restoration",
    "hostnode.daemon.node": "HostNode",
    "hostnode.on_demand": "serve_on_demand",
    "hostnode.runtime.call": "Call",
    "hostnode.runtime.definition": "HostContext HostHalf Route Then handles",
    "messages.activation": "Script",
    "messages.checkpoint": "Checkpoint CheckpointChanges",
    "messages.errors": (
        "Ambiguous BadMessage BadSettings BranchClash BranchInUse BranchMoved BrokerError Busy CheckFailed Closed "
        "DeletePending Deleted DiskError DiskFull Failure GitFailed HostConflict HostRunning HostUnreachable InTheWay"
        " InsecureBroker InvalidDefinition InvalidInput InvalidTransition Locked MergeConflict NameTaken "
        "NeedsConfirmation NeedsTrust NotAllowed NotFound NotListening NotReady NothingToLand OutcomeClass "
        "OutcomeUnknown PathTaken PortTaken ProcessFailed ProtocolMismatch RemovalRefused SpecMismatch SteadError "
        "StoreCorrupt StoreTooNew TimedOut TooLarge TooMany UncommittedWork UnknownHost UnknownPath UnknownRef "
        "Unsupported"
    ),
    "messages.housekeeping": "Finding",
    "messages.kinds": "Deletion Kind Mutation Query Verb",
    "messages.landing": "LandStrategy",
    "messages.process": "Chunk Output",
    "messages.pulling": "Pulled",
    "messages.pushing": "PullRequest Pushed",
    "messages.review": "Conflict ConflictPair DiffTotal FileChange FileStatus",
    "messages.rewinding": "LeftAlone Rewound",
    "messages.settings": "SettingsDraft",
    "messages.status": (
        "AttentionState PRESENCES Presence ProcessStatus RunStatus SetupState Severity StatusSet TaskStatus "
        "WorkspaceStatus worst"
    ),
    "messages.terminal": "Screen ScreenCursor TerminalSize TextRun Viewer",
    "messages.transfers": "SentFileState",
    "messages.trash": "Held Unsaved",
    "messages.updating": "Updated",
    "messages.workspace": "FrozenBranch GitState Origin WorkspaceKind",
}
_MODULES = {name: module for module, names in _NAMES_BY_MODULE.items() for name in names.split()}
__all__ = sorted(_MODULES)
