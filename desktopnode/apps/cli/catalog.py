"""Which module holds which command, so that a command loads only its own."""

import importlib
from collections.abc import Iterable

import typer

from stead.desktopnode.apps.cli.help_sections import SectionedGroup


def modules_for(command: str) -> list[str]:
    return [module for module, names in COMMANDS.items() if command in names]


def build_app(modules: Iterable[str] | None = None, only: str | None = None) -> typer.Typer:
    """With `only`, it leaves out those modules' other commands, since typer reads the options of each."""
    app = typer.Typer(
        cls=SectionedGroup,
        help="A git worktree for every task, on this machine or another.",
        epilog='Start with: stead new "fix login". Every command takes --help and --json.',
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback(invoke_without_command=True)(_show_help_alone)
    for module in COMMANDS if modules is None else modules:
        commands = importlib.import_module(f"stead.desktopnode.apps.cli.{module}").app
        app.add_typer(commands.narrowed_to(only) if only else commands.typer)
    return app


def _show_help_alone(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        print(context.get_help())


# The rest is generated from the code by `./dev generate`.
COMMANDS = {
    "new": ("new",),
    "workspaces": ("ls", "show", "path"),
    "review": ("diff", "conflicts"),
    "landing": ("land", "unland"),
    "deleting": ("rm", "retry", "untrack"),
    "dashboard": ("ui",),
    "init": ("init",),
    "processes.activation": ("activate", "deactivate", "trust"),
    "shell": ("shell-init", "cd", "complete"),
    "doctor": ("doctor",),
    "processes.commands": ("run", "ps", "logs", "attach", "wait", "stop"),
    "processes.screens": ("screen", "send"),
    "processes.attention": ("seen", "report"),
    "mcp": ("mcp",),
    "updating": ("update", "push", "pull"),
    "checkpoints": ("history", "checkpoint"),
    "rewind": ("rewind",),
    "trash": ("restore", "trash"),
    "housekeeping": ("du", "clean"),
    "hosts": ("host",),
    "moving": ("move",),
    "forwarding": ("forward",),
    "syncing": ("sync",),
    "broker": ("join", "broker"),
    "projects": ("project",),
    "tasks": ("task",),
    "branches": ("branch",),
    "conversations": ("conversation",),
    "automations": ("automation",),
}
HIDDEN = ["complete"]
PATH_OPTIONS = ["path", "repo", "worktrees"]
