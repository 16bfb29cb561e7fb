"""`desk.attention`."""

import math
import threading
import time
from collections.abc import Sequence
from contextlib import suppress

from stead.desktopnode.attention import alerts
from stead.desktopnode.catalog.feature import Feature
from stead.desktopnode.catalog.views import Attention, Workspace
from stead.desktopnode.catalog.workspaces import for_task
from stead.desktopnode.hosts.patience import PATIENCE_S
from stead.messages.errors import HostUnreachable, InvalidInput, NotFound, OutcomeUnknown, TimedOut, Unsupported
from stead.messages.process import PROCESS

_Keys = dict[tuple[str, str], list[str | None]]  # by host and workspace: for which of its tasks, or None for all

_REACH_AGAIN_S = 1.0


class Attentions(Feature):
    def mark_seen(self, *ids: str) -> int:
        """Clears the finished and failed marks of these processes, tasks or workspaces, and returns how many.

        It asks no host, so it clears only what the mirror shows. A later event shows again.
        """
        return sum(map(self._mark_seen, ids))

    def claim_alert(self, attention: Attention) -> bool:
        """Returns True for the first caller with this event, among all programs that use this desktop's state.

        A program that announces only what it has claimed does so once, also after a restart and beside a second copy.
        """
        return alerts.claim(self._core.store, attention)

    def wait(self, *workspace_ids: str, timeout_s: float | None = None, patience_s: float = PATIENCE_S) -> Workspace:
        """Returns the first of these that is waiting, or has finished or failed and was not yet seen.

        Only a host that can be reached counts. When none of theirs has been for `patience_s`, it gives up. A task's
        id stands for its workspace without the agents of other tasks.
        """
        if not workspace_ids:
            raise InvalidInput("Name at least one workspace to wait for.")
        keys: _Keys = {}
        for given_id in workspace_ids:
            task = self._catalog.tasks.get(given_id)
            workspace = self._catalog.workspaces.meant_by(given_id)
            keys.setdefault((workspace.host, workspace.id), []).append(task.id if task else None)
        hosts = sorted({host for host, _ in keys})
        deadline = time.monotonic() + (math.inf if timeout_s is None else timeout_s)
        give_up_at = 0.0  # at once, if none was ever reached
        while True:
            reached = self._catch_up(hosts)
            if found := self._first(keys):
                return found
            if not reached and time.monotonic() >= min(give_up_at, deadline):
                self._hosts.reach(hosts[0])  # raises why it cannot
            if (left_s := deadline - time.monotonic()) <= 0:
                raise TimedOut("Nothing needs you yet, and the time to wait is over.", hint="stead ls")
            # A local host that has stopped comes back only when something starts it.
            pause_s = min(left_s, threading.TIMEOUT_MAX if reached == hosts else _REACH_AGAIN_S)
            with suppress(TimedOut):
                if found := self._await_news(keys, hosts, reached, pause_s):
                    return found
            if reached:
                give_up_at = time.monotonic() + patience_s

    def _await_news(self, keys: _Keys, hosts: list[str], reached: list[str], limit_s: float) -> Workspace | None:
        """None once a host has come or gone."""
        news = self._core.journal.wait_until(lambda: self._first(keys) or self._reachable(hosts) != reached, limit_s)
        return news if isinstance(news, Workspace) else None

    def _mark_seen(self, given_id: str) -> int:
        if (row := self._core.rows.find(given_id)) and row.kind == PROCESS.name:
            return self._catalog.seen.mark([row])
        if row:
            return self._catalog.seen.mark_workspace(row.host, row.id)
        if (task := self._catalog.tasks.get(given_id)) and task.host and task.workspace_id:
            return self._catalog.seen.mark_workspace(task.host, task.workspace_id, task.id)
        return 0  # what is gone has no mark

    def _first(self, keys: _Keys) -> Workspace | None:
        if not (left := [each for each in self._catalog.workspaces.get_many(keys) if not each.delete_pending]):
            raise NotFound("All that was waited for has been deleted.", hint="stead ls")
        meant = (for_task(each, task) if task else each for each in left for task in keys[each.host, each.id])
        calling = [
            (each.attention.since, each)
            for each in meant
            if each.attention and each.attention.needs_person and self._hosts.is_connected(each.host)
        ]
        return min(calling, key=lambda each: each[0])[1] if calling else None

    def _reachable(self, hosts: Sequence[str]) -> list[str]:
        return [*filter(self._hosts.is_connected, hosts)]

    def _catch_up(self, hosts: Sequence[str]) -> list[str]:
        for connection in self._hosts.reachable(hosts):
            host = connection.session.host
            if connection.is_first_release:
                raise Unsupported(f"The Stead on host {host} is too old to tell who needs you. Upgrade it.")
            with suppress(HostUnreachable, OutcomeUnknown):
                self._hosts.catch_up(host)
        return self._reachable(hosts)
