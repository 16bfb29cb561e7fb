"""What is said around a start, landing, update, push, pull, move or rewind. Each line is still to be made printable."""

from collections.abc import Iterator

from stead import (
    Checkpoint,
    Landed,
    LandPreview,
    Moved,
    MovePreview,
    Process,
    Pulled,
    Pushed,
    Rewound,
    Unlanded,
    Updated,
)
from stead.desktopnode.apps.shared import wording
from stead.desktopnode.apps.shared.output import printable

REWIND_ANYWAY = "Rewind all the same?"

_LISTED_LEFTOVERS = 10
_LISTED_CONFLICTS = 20
_NAMED_PATHS = 3
_NO_SUCH_PROGRAM = 127  # as an exit code


def not_started_in_words(process: Process) -> str:
    message = f"{process.name} did not start. {process.problem}"
    if process.exit_code == _NO_SUCH_PROGRAM and process.host != "local":
        message += f"\nPrograms on {process.host} are looked for on the PATH of its user's shell, and not on yours."
    return message


def to_be_committed(preview: LandPreview, mood: str) -> Iterator[str]:
    if preview.uncommitted:
        count = wording.counted(preview.uncommitted_count, "uncommitted file")
        yield f"{preview.name} has {count}, which {mood} be committed and land on {preview.target}:"
        yield from (f"  {path}" for path in preview.uncommitted)
        if more := preview.uncommitted_count - len(preview.uncommitted):
            yield f"  and {more:,} more"


def risks_of_landing(preview: LandPreview) -> Iterator[str]:
    if preview.risks:
        yield f"{preview.name} is deleted once it has landed on {preview.target}:"
        yield from (f"  - {risk}" for risk in preview.risks)


def target_in_words(landing: Landed | LandPreview, host: str) -> str:
    """For a task on that host."""
    return landing.target if landing.on == host == "local" else f"{landing.target} of {wording.machine(landing.on)}"


def landed_in_words(landed: Landed) -> Iterator[str]:
    what = f"{wording.counted(landed.commits, 'commit')}, {landed.before[:8]}..{landed.head[:8]}"
    begin = f"{landed.name} had already landed" if landed.already_landed else f"Landed {landed.name}"
    yield f"{begin} on {target_in_words(landed, landed.host)}: {what}{', checked' if landed.checked else ''}."
    if files := landed.left_behind:
        more = " and more" if len(files) > _LISTED_LEFTOVERS else ""
        where = "go to the trash" if landed.deleted else "stay in the worktree"
        listed = ", ".join(files[:_LISTED_LEFTOVERS])
        yield f"Files that appeared during the check did not land, and {where}: {listed}{more}"
    yield from landed.notes


def unlanded_in_words(done: Unlanded) -> Iterator[str]:
    yield f"{done.target} is back at {done.head[:8]}, and {done.name} is a task again."
    yield from done.notes


def updated_in_words(name: str, result: Updated) -> Iterator[str]:
    if result.next_steps:
        yield f"{name} has stopped at {'the next' if result.went_on else 'a'} conflict with {result.base}:"
        yield from (f"  {printable(path)}" for path in result.conflicts[:_LISTED_CONFLICTS])
        if len(result.conflicts) > _LISTED_CONFLICTS:
            yield "  and more"
    elif result.went_on:
        yield f"The conflicts of {name} are solved, and its update is finished."
    elif result.head == result.old_head:
        yield f"{name} is up to date with {result.base}."
    else:
        gained = f", which brought {wording.counted(result.commits, 'commit')}" if result.commits else ""
        yield f"Updated {name} to {result.base}{gained}."
    yield from (*result.notes, *result.next_steps)


def pushed_in_words(pushed: Pushed) -> Iterator[str]:
    if pushed.was_there:
        yield f"{pushed.remote} has all of {pushed.branch} already."
    else:
        replacing = f", replacing its earlier push ({pushed.replaced[:8]})" if pushed.replaced else ""
        yield f"Pushed {pushed.branch} to {pushed.remote}{replacing}."
    if pushed.uncommitted_files:
        yield f"Not pushed: uncommitted work in {wording.counted(pushed.uncommitted_files, 'file')}."
    if pushed.pull_request:
        yield "Opened a pull request." if pushed.pull_request.is_new else "It has a pull request already."


def rewound_in_words(name: str, done: Rewound, paths: int = 0) -> Iterator[str]:
    to = f"{done.to.id}{f' ({done.to.label})' if done.to.label else ''}, from {wording.age(done.to.at)}"
    if done.changed:
        counts = (("wrote", done.files_written), ("removed", done.files_removed))
        what = " and ".join(f"{verb} {wording.counted(count, 'file')}" for verb, count in counts if count)
        part = f"{wording.counted(paths, 'path')} of " if paths else ""
        yield f"Rewound {part}{name} to {to}{': ' if what else ''}{what}."
    else:
        yield f"Nothing {'else ' if done.left_alone else ''}differs from {to}."
    yield from done.notes
    yield from (f"Left alone: {each.in_words}" for each in done.left_alone)


def checkpoint_changes(each: Checkpoint) -> str:
    changed = each.changed
    parts = changed.paths[:_NAMED_PATHS]
    if changed.files > len(parts):
        parts.append(f"{changed.files - len(parts):,} more")
    moved = [part for part, has_moved in (("HEAD", changed.head), ("index", changed.index)) if has_moved]
    return " ".join(filter(None, (", ".join(parts), f"({', '.join(moved)})" if moved else ""))) or "nothing"


def before_moving(plan: MovePreview, host: str) -> Iterator[str]:
    if plan.needs_clone:
        yield f"Host {host} lacks the project {plan.task.project}, so it will be cloned there."
    if plan.stopped:
        yield f"The move stops what is running there: {', '.join(plan.stopped)}."


def moved_in_words(moved: Moved) -> Iterator[str]:
    name, workspace = moved.task.name, moved.workspace
    if moved.from_host is None:
        yield f"{name} is on {workspace.host} already."
    else:
        yield f"Moved {name} from {moved.from_host} to {workspace.host}, on the branch {wording.branch(workspace.git)}."
        yield from wording.start_notes(workspace)
    for each in moved.left_behind:
        yield f"Left in its old worktree on {moved.from_host}: {each.in_words}"
    yield from moved.notes


def pulled_in_words(pulled: Pulled) -> Iterator[str]:
    if pulled.before is None:
        yield f"Made the branch {pulled.branch} at {pulled.head[:8]}."
    elif pulled.before == pulled.head:
        yield f"{pulled.branch} has all of the task's commits already."
    elif pulled.replaced:
        yield f"Moved {pulled.branch} to {pulled.head[:8]}, replacing an earlier pull ({pulled.before[:8]})."
    else:
        yield f"Fast-forwarded {pulled.branch}: {pulled.before[:8]}..{pulled.head[:8]}."
    if pulled.uncommitted_files:
        yield f"Not pulled: uncommitted work in {wording.counted(pulled.uncommitted_files, 'file')}."
    yield from pulled.notes
