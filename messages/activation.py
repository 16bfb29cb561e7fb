"""Activation, and the approval that a repository's scripts need. These are verbs of the process kind."""

import msgspec

from stead.messages.kinds import Mutation, Query, Verb

PREPARE = "prepare"  # not reserved: without a [prepare], an ordinary script may have this name
SETUP = "setup"
TEARDOWN = "teardown"
LAND_CHECK = "land.check"  # the name of that script, and of its process
LIFECYCLE_SCRIPTS = (SETUP, TEARDOWN)


class Script(msgspec.Struct, frozen=True):
    name: str
    text: str
    digest: str  # of the name and the text; approving names this, so it covers only what was shown
    trusted: bool
    is_outside_code: bool = False  # then it is no script, but stands for one workspace's code, and approves that


class Activate(Mutation[None], frozen=True):
    """Gives a workspace its ports and copied files, and starts setup unless that is done or under way."""

    verb = "workspace.activate"
    leads_background = False
    caller_fields = ("environment",)
    environment: dict[str, str] | None = None


class Deactivate(Mutation[None], frozen=True):
    """Stops all that the workspace started, and runs teardown."""

    verb = "workspace.deactivate"
    leads_background = False
    caller_fields = ("environment",)
    environment: dict[str, str] | None = None


class ListScripts(Query[list[Script]], frozen=True):
    """The scripts in a workspace's settings file."""

    verb = "script.list"
    leads_background = False
    workspace_id: str


class Trust(Verb[None], frozen=True):
    """Approves scripts for the workspace's whole repository, and starts each setup that waited for them."""

    verb = "script.trust"
    leads_background = False
    caller_fields = ("environment",)
    workspace_id: str
    digests: list[str]
    environment: dict[str, str] | None = None
