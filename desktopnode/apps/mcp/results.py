"""What the tools return. Clients get these as each tool's output schema."""

from typing import Annotated, Any

from pydantic import BaseModel, Field, field_validator

from stead import AttentionState, FileStatus, ProcessStatus, SetupState, WorkspaceStatus

NextCursor = Annotated[str | None, Field(description="Pass it as `cursor` for the next page. Null on the last.")]


def as_unicode(value: Any) -> Any:
    """A path or a branch may be any bytes, and JSON holds only Unicode."""
    if isinstance(value, str):
        return value.encode(errors="backslashreplace").decode()
    return [*map(as_unicode, value)] if isinstance(value, list | tuple) else value


class Result(BaseModel):
    @field_validator("*", mode="before")
    @classmethod
    def _encodable(cls, value: Any) -> Any:
        return value if isinstance(value, str) and value.isascii() else as_unicode(value)


class Agent(Result):
    status: ProcessStatus
    exit_code: int | None
    attention: AttentionState | None = Field(description="`quiet` may mean that it is asking: read its screen.")
    message: str = Field(description="What it said with that, or why it failed.")


class Changes(Result):
    files: int
    lines_added: int
    lines_removed: int


class TaskSummary(Result):
    id: str
    name: str
    project: str
    parent_id: str | None = Field(description="The task that started it.")
    can_change: bool = Field(description="Whether this server may change it.")
    host: str | None
    reachable: bool = Field(description="If false, the rest is only the last that was known.")
    path: str | None
    branch: str | None
    base: str | None
    worktree: WorkspaceStatus | None
    setup: SetupState | None
    problem: str
    changes: Changes | None = Field(description="Since it left its base, committed or not. Null if not known.")
    agent: Agent | None


class TaskPage(Result):
    own_task_id: str | None = Field(description="The task that this server runs in.")
    tasks: list[TaskSummary]
    next_cursor: NextCursor


class Started(Result):
    task: TaskSummary
    already_started: bool
    notes: list[str]


class Waited(Result):
    ready: list[TaskSummary] = Field(description="Their agents ask something, have finished, or are not running.")
    busy: list[TaskSummary]
    deleted: list[str] = Field(description="The ids of those that were deleted, or have landed.")
    timed_out: bool


class ChangedFile(Result):
    path: str
    status: FileStatus
    lines_added: int
    lines_removed: int


class DiffPage(Result):
    changes: Changes | None = Field(description="Of the whole diff. On the first page only.")
    files: list[ChangedFile] = Field(description="On the first page only, and at most 100. The patch has them all.")
    notes: list[str]
    patch: str
    next_cursor: NextCursor


class ScreenText(Result):
    text: str
    ended: bool


class AnswerPage(Result):
    text: str
    next_cursor: NextCursor


class LogPage(Result):
    text: str
    skipped_bytes: int = Field(description="Earlier output that is not shown, or is no longer kept.")
    has_more: bool = Field(description="More has been written already.")
    ended: bool = Field(description="The process has ended, and this is the last of its output.")
    next_cursor: NextCursor


class Answered(Result):
    already_typed: bool = Field(description="An earlier call with this request_id typed it, so this one did not.")


class Conflict(Result):
    task: str
    against: str = Field(description="`base`, or `task NAME`.")
    paths: list[str]
    more_paths: int
    unknown: str = Field(description="If not empty, why this task may have conflicts that are not listed.")


class ConflictPage(Result):
    conflicts: list[Conflict]
    next_cursor: NextCursor


class UpdateResult(Result):
    base: str
    head: str
    new_commits: int
    conflicts: list[str] = Field(description="Files that were left to be solved in the worktree.")
    notes: list[str]


class LandResult(Result):
    target: str
    head: str
    commits: int
    checked: bool = Field(description="Whether the repository has a check, which passed.")
    deleted: bool
    already_landed: bool
    notes: list[str]


class DeleteResult(Result):
    task_id: str
    already_deleted: bool
    notes: list[str]
