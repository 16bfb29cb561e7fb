"""The host half of the branch kind."""

from __future__ import annotations

import itertools
import uuid
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

from stead.hostnode.git.reader import open_reader
from stead.hostnode.kinds.workspaces import Workspaces
from stead.hostnode.runtime.definition import Call, HostContext, HostHalf, Route
from stead.messages.branch import BRANCH, BranchRecord, DeleteBranch
from stead.messages.errors import NotReady, OutcomeClass, SpecMismatch, SteadError
from stead.messages.kinds import check_id


class Branches(HostHalf):
    kind = BRANCH

    def __init__(self, host: HostContext) -> None:
        super().__init__(host)
        self.records = host.registry.of(BRANCH)
        self._workspaces = host.kind(Workspaces)
        self._workspaces.on_branches.append(self._record)
        self._deleted_from: set[str] = set()

    def routes(self) -> Sequence[Route[Any]]:
        return (Route(DeleteBranch, self._delete, keys=lambda verb: (check_id(verb.repository_id),)),)

    def observe(self) -> None:
        """Branches arrive with the workspaces' look, but one that was deleted and made again seems no change there."""
        while self._deleted_from:
            repository_id = self._deleted_from.pop()
            with suppress(SteadError, OSError):
                reader = open_reader(self._workspaces.common_dir(repository_id))
                with self.host.registry.batch():
                    if self._workspaces.records.get(repository_id):
                        self._record(repository_id, reader.branches())

    def _record(self, repository_id: str, tips: dict[str, str]) -> None:
        new = dict(tips)
        for branch_id, record in self.records.all(repository_id).items():
            tip = new.pop(record.name, None)
            if tip is None:
                self.records.remove(branch_id)
            elif tip != record.tip:
                self.records.update(branch_id, durable=False, tip=tip)
        for name, tip in new.items():
            record = BranchRecord(repository_id, name, tip)
            self.records.put(self._id_for(repository_id, name), record, scope=repository_id, durable=False)

    def _id_for(self, repository_id: str, name: str) -> str:
        """Git has no place for a branch's stamp, so its id is derived: the first for that name that is not dead."""
        namespace = uuid.UUID(repository_id)
        ids = (str(uuid.uuid5(namespace, f"{name!a} {generation}")) for generation in itertools.count())
        return next(branch_id for branch_id in ids if not self.host.registry.is_dead(branch_id))

    def _delete(self, verb: DeleteBranch, call: Call) -> None:
        registry = self.host.registry
        if not registry.has_looked(verb.repository_id):
            self._workspaces.survey(verb.repository_id)
        record = self.records.get(verb.id)
        if record is None:
            if not registry.is_dead(verb.id) and not registry.has_looked(verb.repository_id):
                raise NotReady(
                    "The host has not been able to look at this branch's repository since it started.",
                    hint=f"stead untrack {verb.id}",
                    class_=OutcomeClass.TRANSIENT,
                )
            return
        if (record.repository_id, record.name) != (verb.repository_id, verb.name):
            raise SpecMismatch(f"{verb.id} is the branch {record.name}, not {verb.name}.", hint="stead branch ls")
        common_dir = self._workspaces.common_dir(verb.repository_id)
        self._workspaces.store.remove_branch(verb.repository_id, common_dir, verb.name, verb.tip)
        self.records.remove(verb.id)
        self._deleted_from.add(verb.repository_id)
