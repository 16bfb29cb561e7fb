"""Asks hosts about many workspaces, a few at a time. An error is an answer like any other."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future
from typing import TypeVar

from stead.desktopnode.catalog.views import Workspace
from stead.desktopnode.hosts.connector import HostConnector
from stead.messages.errors import SteadError
from stead.messages.kinds import Query

R = TypeVar("R")
WorkspaceKey = tuple[str, str]  # a host, and a workspace's id
ASKED_AT_ONCE = 8
LARGEST_BATCH = 200


def ask_each(
    hosts: HostConnector, questions: Iterable[tuple[Workspace, Query[R]]]
) -> Iterator[tuple[Workspace, R | SteadError]]:
    """Each question goes to its workspace's host."""
    asked: deque[tuple[Workspace, Future[R] | SteadError]] = deque()
    for workspace, question in questions:
        asked.append((workspace, ask(hosts, workspace.host, question)))
        if len(asked) >= ASKED_AT_ONCE:
            oldest, answer = asked.popleft()
            yield oldest, answer_to(answer)
    yield from ((workspace, answer_to(answer)) for workspace, answer in asked)


def ask(hosts: HostConnector, host: str, question: Query[R]) -> Future[R] | SteadError:
    try:
        return hosts.send(host, question)
    except SteadError as error:
        return error


def answer_to(asked: Future[R] | SteadError) -> R | SteadError:
    try:
        return asked if isinstance(asked, SteadError) else asked.result()
    except SteadError as error:
        return error


def key_of(workspace: Workspace) -> WorkspaceKey:
    return workspace.host, workspace.id


def batches_of(workspaces: Iterable[Workspace], size: int) -> Iterator[list[Workspace]]:
    """Each is of one repository."""
    by_repository = defaultdict(list)
    for workspace in workspaces:
        by_repository[workspace.host, workspace.repository_id].append(workspace)
    for members in by_repository.values():
        yield from (members[start : start + size] for start in range(0, len(members), size))
