"""The check of a landing: an ordinary process, whose record is the proof that it passed."""

import uuid

from stead.hostnode.activation.approvals import Approvals
from stead.hostnode.activation.located import LocatedWorkspace
from stead.hostnode.activation.starting import Starter
from stead.hostnode.landing.ledger import CheckRun, LandingAttempt
from stead.hostnode.processes.table import ProcessTable
from stead.hostnode.processes.tracked import TrackedProcess
from stead.messages.activation import LAND_CHECK, Script
from stead.messages.errors import NeedsTrust
from stead.messages.process import ProcessRecord, ProcessSpec, StartProcess
from stead.messages.status import ProcessStatus


class Checks:
    def __init__(self, table: ProcessTable, starter: Starter, approvals: Approvals) -> None:
        self._table = table
        self._starter = starter
        self._approvals = approvals

    def script(self, workspace: LocatedWorkspace, text: str | None) -> Script | None:
        script = self._approvals.review_in(workspace, {LAND_CHECK: text})[LAND_CHECK] if text else None
        if script and not script.trusted:
            self._approvals.note_wanted(workspace.id, {LAND_CHECK: script.text})
        else:
            self.forget(workspace.id)
        return script

    def approved_script(self, workspace: LocatedWorkspace, text: str | None) -> Script | None:
        if (script := self.script(workspace, text)) and not script.trusted:
            raise NeedsTrust(
                f"The check of {workspace.repository_path} awaits approval.", hint=f"stead trust {workspace.id[:8]}"
            )
        return script

    def forget(self, workspace_id: str) -> None:
        self._approvals.note_wanted(workspace_id, {})

    def last_process(self, attempt: LandingAttempt | None) -> ProcessRecord | None:
        process = self._table.find(attempt.run.process_id) if attempt and attempt.run else None
        return process.record if process else None

    def has_passed(self, attempt: LandingAttempt, tree: str, script: Script) -> bool:
        process = self._process_of(attempt, tree, script)
        return process is not None and process.status is ProcessStatus.EXITED and process.exit_code == 0

    def is_running(self, attempt: LandingAttempt, tree: str, script: Script) -> bool:
        process = self._process_of(attempt, tree, script)
        return process is not None and process.is_live

    def stop(self, workspace_id: str) -> None:
        """One whose files are about to change proves nothing."""
        self._table.stop(self._runs_in(workspace_id))

    def start(self, workspace_id: str, tree: str, script: Script, target: str) -> CheckRun:
        """It takes the place of the last one."""
        earlier = self._runs_in(workspace_id)
        spec = ProcessSpec(workspace_id, script=LAND_CHECK, name=LAND_CHECK, followed=True)
        verb = StartProcess(str(uuid.uuid4()), spec, variables={"STEAD_BASE": target})
        self._starter.start(verb, script)
        self._table.remove(earlier)
        return CheckRun(verb.id, tree, script.digest)

    def _runs_in(self, workspace_id: str) -> list[TrackedProcess]:
        return [each for each in self._table.of(workspace_id) if each.spec.name == LAND_CHECK]

    def _process_of(self, attempt: LandingAttempt, tree: str, script: Script) -> ProcessRecord | None:
        is_same = attempt.run and (attempt.run.tree, attempt.run.digest) == (tree, script.digest)
        return self.last_process(attempt) if is_same else None
