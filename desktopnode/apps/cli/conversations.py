"""`stead conversation`. Only `start` and `resume` need a host; the others ask those that they can reach."""

import shlex
import sys
from collections.abc import Iterable, Sequence
from enum import StrEnum
from functools import partial
from typing import Annotated

import typer

from stead import Conversation, DesktopNode, Message, NotReady
from stead._reporting import read_message
from stead.desktopnode.apps.cli import delete_report
from stead.desktopnode.apps.cli.common import NAME_HELP, Yes, confirm
from stead.desktopnode.apps.cli.declaring import Commands
from stead.desktopnode.apps.cli.message_input import read_json_lines
from stead.desktopnode.apps.shared import output, wording

app = Commands()
commands = app.group(
    "conversation",
    "Conversations with agents. Each belongs to a task.",
    'stead conversation new "fix login" plan -- my-agent --session {id}',
    "stead conversation start plan",
    "stead conversation search token expiry",
)

_HELP = "Its title, task/title, its task or its id."
Which = Annotated[str, typer.Argument(metavar="CONVERSATION", help=_HELP)]
Command = Annotated[list[str] | None, typer.Argument(metavar="[-- COMMAND...]", help="The agent. {id} is its id.")]
ResumeWith = Annotated[str | None, typer.Option(metavar="COMMAND", help="What `resume` runs, quoted as one word.")]
TaskOption = Annotated[str | None, typer.Option("--task", metavar="NAME", help="Only this task's.")]
Limit = Annotated[int, typer.Option("--limit", "-n", help="How many, up to 1,000.")]
Detach = Annotated[bool, typer.Option("--detach", "-d", help="Leave it running, and print its process's name.")]
NoSetup = Annotated[bool, typer.Option("--no-setup", help="Go ahead without the setup script.")]


class Format(StrEnum):
    MARKDOWN = "markdown"
    JSONL = "jsonl"


@commands.command()
def new(
    desk: DesktopNode,
    task: Annotated[str, typer.Argument(metavar="TASK", help=NAME_HELP)],
    title: Annotated[str, typer.Argument(metavar="TITLE")],
    command: Command = None,
    resume_with: ResumeWith = None,
) -> None:
    """Add a conversation to a task, and print its id."""
    conversation = desk.conversations.create(
        desk.tasks.find(task).id, title, command or (), resume_command=_split(resume_with or "")
    )
    output.result_text(conversation, conversation.id)


@commands.command()
def ls(desk: DesktopNode, task: TaskOption = None) -> None:
    """List conversations, the latest first."""
    _collect(desk, task_id := desk.tasks.find(task).id if task else None)
    conversations = desk.conversations.list(task_id)
    output.result(conversations, lambda: _print(conversations))
    if not conversations:
        output.say("No conversations. Add one with: stead conversation new TASK TITLE -- COMMAND")


@commands.command()
def show(
    desk: DesktopNode,
    name: Which,
    after: Annotated[int | None, typer.Option(metavar="NUMBER", help="The messages after this one.")] = None,
    before: Annotated[int | None, typer.Option(metavar="NUMBER", help="The messages before this one.")] = None,
    limit: Limit = 50,
) -> None:
    """Show a page of messages, by default the last."""
    conversation = _find_current(desk, name)
    messages = desk.conversations.messages(conversation.id, after=after, before=before, limit=limit)
    if output.wants_json():
        output.print_json({"conversation": conversation, "messages": messages})
        return
    _print([conversation])
    for message in messages:
        _print_message(message)
    if messages and messages[0].number > 1:
        output.say(f"Earlier ones: stead conversation show {conversation.id[:8]} --before {messages[0].number}")


@commands.command()
def append(
    desk: DesktopNode,
    name: Which,
    text: Annotated[str | None, typer.Argument(metavar="[TEXT]", help="Default: standard input.")] = None,
    role: Annotated[str, typer.Option(help="Who said it.")] = "user",
) -> None:
    """Add a message."""
    conversation = _find_current(desk, name)
    message = desk.conversations.append(
        conversation.id, role, read_message("stead conversation append --help") if text is None else text
    )
    output.result(message, lambda: output.say(f"Added message {message.number}."))


@commands.command(name="import")
def import_(desk: DesktopNode, name: Which) -> None:
    """Add the messages on standard input, all or none: JSON Lines with role, text and, if known, created_at."""
    numbers = desk.conversations.append_many(desk.conversations.find(name).id, read_json_lines())
    output.say(f"Added {wording.counted(len(numbers), 'message')}.")
    output.result({"added": len(numbers)})


@commands.command()
def export(
    desk: DesktopNode,
    name: Which,
    format: Annotated[Format, typer.Option(case_sensitive=False)] = Format.MARKDOWN,
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format jsonl.")] = False,
) -> None:
    """Print every message."""
    on_terminal = sys.stdout.isatty()
    for piece in desk.conversations.export(_find_current(desk, name).id, Format.JSONL if as_json else format):
        sys.stdout.buffer.write((output.printable(piece, keep_lines=True) if on_terminal else piece).encode())


@commands.command()
def search(
    desk: DesktopNode,
    words: Annotated[list[str], typer.Argument(metavar="WORD...", help="Whole words, in any order and case.")],
    within: Annotated[str | None, typer.Option("--in", metavar="CONVERSATION", help="Only this one.")] = None,
    task: TaskOption = None,
    limit: Limit = 50,
) -> None:
    """Find the messages that hold every word."""
    _collect(desk, task_id := desk.tasks.find(task).id if task else None)
    hits = desk.conversations.search(
        " ".join(words),
        conversation_id=desk.conversations.find(within).id if within else None,
        task_id=task_id,
        limit=limit,
    )
    if output.wants_json():
        output.print_json(hits)
        return
    rows = [(hit.title, hit.message.conversation_id[:8], str(hit.message.number), hit.excerpt) for hit in hits]
    output.print_table(("CONVERSATION", "ID", "MESSAGE", "TEXT"), rows)
    if len(hits) in (0, limit):
        output.say("There may be more: raise --limit, or narrow it with --in." if hits else "No message matches.")


@commands.command()
def rename(desk: DesktopNode, name: Which, title: Annotated[str, typer.Argument(metavar="NEW_TITLE")]) -> None:
    """Change its title."""
    conversation = desk.conversations.rename(desk.conversations.find(name).id, title)
    output.result(conversation, lambda: _print([conversation]))


@commands.command()
def edit(desk: DesktopNode, name: Which, command: Command = None, resume_with: ResumeWith = None) -> None:
    """Change its commands."""
    conversation = desk.conversations.set_commands(
        desk.conversations.find(name).id,
        command or None,
        resume_command=None if resume_with is None else _split(resume_with),
    )
    output.result(conversation, lambda: _print([conversation]))


@commands.command()
def start(desk: DesktopNode, name: Which, detach: Detach = False, no_setup: NoSetup = False) -> None:
    """Run its command in its task's workspace, or join the process that is carrying it."""
    raise typer.Exit(_carry(desk, name, resume=False, detach=detach, no_setup=no_setup))


@commands.command()
def resume(desk: DesktopNode, name: Which, detach: Detach = False, no_setup: NoSetup = False) -> None:
    """Like start, with its resume command if it has one."""
    raise typer.Exit(_carry(desk, name, resume=True, detach=detach, no_setup=no_setup))


@commands.command()
def rm(desk: DesktopNode, name: Which, yes: Yes = False) -> None:
    """Delete a conversation for good, and stop its processes."""
    conversation = _find_current(desk, name)
    processes = [process for each in conversation.process_ids if (process := desk.processes.get(each))]
    if conversation.message_count or processes:
        messages, logs = (
            wording.counted(conversation.message_count, "message"),
            wording.counted(len(processes), "log"),
        )
        running = " Its agent is running and will be stopped." if any(each.is_live for each in processes) else ""
        confirm(f"{conversation.title} has {messages} and {logs}.{running}", "Delete it for good?", yes=yes)
    desk.conversations.delete(conversation.id)
    pending, errors = delete_report.follow(desk, [(process.host, process.id) for process in processes])
    output.say(f"Deleted the conversation {conversation.title}.")
    if pending:
        output.say(f"Its processes are removed when host {pending[0].host} can do so. See: stead sync")
    delete_report.finish((), errors)
    output.result({"id": conversation.id, "pending": pending})


def _collect(desk: DesktopNode, task_id: str | None) -> None:
    with output.progress("Asking the hosts"):
        away = desk.conversations.collect(task_id)
    for host in away:
        output.say(f"Host {host} is away. What its agents have said lately comes when it is back.")


def _find_current(desk: DesktopNode, name: str) -> Conversation:
    conversation = desk.conversations.find(name)
    if conversation.process_ids:
        _collect(desk, conversation.task_id)
    return desk.conversations.require(conversation.id)


def _carry(desk: DesktopNode, name: str, *, resume: bool, detach: bool, no_setup: bool) -> int:
    from stead.desktopnode.apps.cli.processes.running import run_command

    conversation = desk.conversations.find(name)
    task = desk.tasks.require(conversation.task_id)
    if (workspace := desk.workspaces.get(task.workspace_id, host=task.host)) is None:
        raise NotReady(f"The task {task.name!r} has no workspace to run in.")
    starter = partial(desk.conversations.start, conversation.id, resume=resume)
    return run_command(
        desk,
        workspace,
        [],
        starter=starter,
        skip_setup=no_setup,
        detach=detach,
        earlier_ids=conversation.process_ids,
    )


def _split(command: str) -> Sequence[str]:
    try:
        return shlex.split(command)
    except ValueError as error:
        raise typer.BadParameter(f"--resume-with: {error}.") from None


def _print(conversations: Iterable[Conversation]) -> None:
    output.print_table(
        ("CONVERSATION", "TASK", "PROJECT", "MESSAGES", "UPDATED", "COMMAND", "ID"),
        (
            (
                each.title,
                each.task,
                each.project,
                f"{each.message_count:,}",
                wording.age(each.updated_at),
                shlex.join(each.command),
                output.Styled(each.id[:8], "dim"),
            )
            for each in conversations
        ),
    )


def _print_message(message: Message) -> None:
    """The text is indented, so that it cannot pass for the heading of another message."""
    print(f"\n{message.number}. {output.printable(message.role)}, {wording.age(message.created_at)}")
    print("  " + output.printable(message.text.rstrip(), keep_lines=True).replace("\n", "\n  "))
