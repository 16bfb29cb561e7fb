"""An error as an agent gets it. Stead's hints are commands for a person, so most are put in terms of the tools."""

import json

from stead import SteadError
from stead.desktopnode.apps.mcp.results import as_unicode

GO_ON = "Solve the conflict in the task's `path`, or have its agent do so. Then call update_task with resolve=true."
_REPEAT = "Repeat the same call in a moment. Nothing is done twice."
_HINTS = {
    "bad-settings": "Have that file mended, then repeat the call.",
    "busy": _REPEAT,
    "check-failed": "Read its output with read_log and process='land.check', have the cause fixed, then land again.",
    "closed": _REPEAT,
    "host-unreachable": "Repeat the same call later. If the host stays away, tell the user.",
    "in-the-way": "Commit or move those files where the target is checked out, then land again.",
    "merge-conflict": f"Call update_task with resolve=true, unless you have already. {GO_ON}",
    "name-taken": "Choose another name. To get a sub-task that you started, pass the arguments of that call unchanged.",
    "needs-trust": "Only the user can approve scripts. Ask them to run `{command}`, then repeat the same call.",
    "nothing-to-land": "Look at it with read_diff. If it is no longer needed, call delete_task.",
    "outcome-unknown": _REPEAT,
    "process-failed": "See what it wrote with read_log; for its setup, pass process='setup'.",
    "timed-out": _REPEAT,
    "too-many": "Finish the sub-tasks that you have, with land_task or delete_task, or do this work yourself.",
    "uncommitted-work": "To land those files too, pass commit=true and a message.",
}


def describe(error: SteadError) -> str:
    failure = error.to_failure()
    fields = {"code": failure.code, "message": failure.message, "hint": _hint(error)}
    return json.dumps({"error": {name: as_unicode(text) for name, text in fields.items()}}, ensure_ascii=False)


def _hint(error: SteadError) -> str:
    if error.hint.endswith(".") and not error.hint.startswith(("stead ", "git ", "On ")):
        return error.hint  # a sentence, from the tools themselves
    if error.code in _HINTS:
        return _HINTS[error.code].format(command=error.hint)
    if error.hint.startswith("stead update ") and "--resolve" in error.hint.split():
        return GO_ON
    if error.hint.endswith("--into BRANCH"):
        return "Call land_task with `into`, the branch to land on."
    if error.code in ("invalid-input", "too-large") or (error.code == "not-found" and "EDITOR" in error.hint):
        return "Correct the arguments, and call again."
    if error.hint in ("stead ls", "stead ps"):
        return "list_tasks shows each task's state."
    if error.hint.startswith("git "):
        return f"This may help: {error.hint}"
    return f"Tell the user, for whom this may help: {error.hint}" if error.hint else "Tell the user."
