"""A host refuses a verb that it does not know, but it skips a field that it does not know and reports success.

So an option that must not be skipped needs a verb with a new name.
"""

import json
import os
import subprocess
import sys

import pytest

from tests.released import verb_fields
from tests.released.releases import RELEASES, Installation

pytestmark = pytest.mark.parametrize("release", RELEASES, indirect=True)

# Fields added since a release, as "verb field", each with why it does no harm if that release's host skips it.
HARMLESS_TO_SKIP = dict.fromkeys(
    (f"workspace.create {field}" for field in ("fetch", "callers_tips", "callers_notes", "spec.from_default_branch")),
    "The create goes as in that release. Its record then has no start notes, by which the desktop names the mismatch.",
) | {"workspace.delete head": "It only lets a host follow a rename. Without it no more is deleted."}
HARMLESS_TO_SKIP |= dict.fromkeys(
    (f"workspace.create spec.copy_of{field}" for field in ("", ".workspace_id", ".checkpoint")),
    "It is only ever set in workspace.create-copy.",
)
HARMLESS_TO_SKIP |= dict.fromkeys(
    (f"workspace.delete moved{field}" for field in ("", ".task_id", ".checkpoint")),
    "A host that lacks the verbs of a move has no worktree of one to delete.",
)
HARMLESS_TO_SKIP["workspace.register worktree_folder"] = "It is only checked, and the first create checks it again."
HARMLESS_TO_SKIP["workspace.register wait"] = "The reply comes a little later."
HARMLESS_TO_SKIP["workspace.create spec.branch_prefix"] = "The desktop refuses to send it to that release."
HARMLESS_TO_SKIP["process.start spec.agent_of"] = "It runs as in that release. Its record shows that it is no agent."


def pairs(verbs, among):
    return {f"{verb} {field}" for verb, fields in verbs.items() if verb in among for field in fields}


@pytest.fixture(scope="session")
def released_verbs(released_source, tmp_path_factory):
    installation = Installation(tmp_path_factory.mktemp("verbs") / "installed", released_source)
    command = [sys.executable, "-P", verb_fields.__file__]
    return json.loads(subprocess.check_output(command, env=os.environ | installation.environment))


def test_no_released_verb_or_field_is_gone_or_renamed(released_verbs):
    today = verb_fields.verb_fields()
    assert "spec.repository_id" in released_verbs["workspace.create"]
    assert released_verbs.keys() - today.keys() == set()
    assert pairs(released_verbs, today) - pairs(today, released_verbs) == set()


def test_a_released_verb_gains_only_fields_that_an_older_host_may_skip(released_verbs):
    added = pairs(verb_fields.verb_fields(), released_verbs) - pairs(released_verbs, released_verbs)
    assert added - HARMLESS_TO_SKIP.keys() == set(), __doc__
