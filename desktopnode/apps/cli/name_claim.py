"""One `stead new` at a time for each name, and a memory of the one whose command has not started yet.

The claim is a lock on a file, which ends with its process. So a rival is told from a run that was interrupted.
"""

import json
import zlib
from collections.abc import Callable
from contextlib import suppress
from typing import Self

from stead import DesktopNode, NameTaken, Project, Task
from stead._locking import discard_lock, try_lock
from stead.messages.hints import pasteable


class NameClaim:
    def __init__(self, desk: DesktopNode, project: Project, name: str, request: object) -> None:
        """`request` is what a repeat must share with this run to finish it, or None if there is no command."""
        self._desk = desk
        self._project = project
        self._name = name
        self._request = _digest(request) if request else ""
        self._path = desk.home / "claims" / _digest([project.id, name])

    def __enter__(self) -> Self:
        if (file := try_lock(self._path)) is None:
            raise NameTaken(
                f"Another `stead new` is making the task {self._name!r} in the project {self._project.name!r}.",
                hint=pasteable("stead show", self._name),
            )
        self._file = file
        return self

    def __exit__(self, *_: object) -> None:
        if not (self._file.closed or self._read()):
            discard_lock(self._file)
        self._file.close()

    def task_for(self, command: list[str] | None, create: Callable[[], Task]) -> Task:
        """The task that `create` makes or finishes, or the one that an earlier run made for this same command."""
        earlier = self._task()
        if earlier is None:
            self._owe("")
        try:
            task = create()
        except NameTaken:
            if earlier and self._is_owed(earlier, command):
                return earlier
            if earlier is None:
                self._write("")
            raise
        except BaseException:
            if earlier is None:  # otherwise the task may be another's, and what is owed to it stands
                unfinished = self._task()
                self._write(f"{self._request} {unfinished.id}" if self._request and unfinished else "")
            raise
        self._owe(task.id)
        return task

    def fulfil(self) -> None:
        """The host has taken the command."""
        self._write("")
        self.__exit__()

    def renew(self, task: Task) -> None:
        """For a command that the host took and may never have started, as when setup then failed."""
        if self._file.closed:
            with suppress(NameTaken), self:
                self._owe(task.id)

    def _is_owed(self, task: Task, command: list[str] | None) -> bool:
        """A run that was killed may have noted no id yet, or may have started the command after all."""
        if not (self._request and task.host and self._read() in (f"{self._request} {task.id}", f"{self._request} ")):
            return False
        from stead.desktopnode.apps.cli.processes.running import never_started

        self._desk.hosts.catch_up(task.host)
        return all(
            never_started(each)
            for each in self._desk.processes.list(task.workspace_id)
            if each.agent_of == task.id or list(each.command) == command
        )

    def _task(self) -> Task | None:
        matches = self._desk.tasks.list(self._project.id, archived=True)
        return next((task for task in matches if task.name == self._name), None)

    def _owe(self, task_id: str) -> None:
        self._write(f"{self._request} {task_id}" if self._request else "")

    def _read(self) -> str:
        self._file.seek(0)
        return self._file.read().decode(errors="replace")

    def _write(self, text: str) -> None:
        self._file.truncate(0)
        self._file.write(text.encode())


def _digest(value: object) -> str:
    """It only tells a user's few claims apart, and hashlib is slow to import."""
    return f"{zlib.crc32(json.dumps(value).encode()):08x}"
