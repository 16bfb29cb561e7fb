"""The entry point. It loads only the module of the command that was asked for, and reports every failure one way."""

from __future__ import annotations

import gc
import importlib
import os
import re
import sys
from collections.abc import Iterable, Sequence

import typer

import stead
from stead.desktopnode.apps.shared import output

# Each module has an `app` that holds these commands. Help lists them in this order.
COMMANDS = {
    "workspaces": ("new", "ls", "show", "path"),
    "deleting": ("rm", "retry", "untrack", "sync"),
    "trash": ("trash", "restore"),
    "processes.commands": ("run", "ps", "logs", "attach", "wait", "stop"),
    "processes.activation": ("activate", "deactivate", "trust"),
    "housekeeping": ("du", "clean"),
    "projects": ("project",),
    "tasks": ("task",),
    "branches": ("branch",),
    "conversations": ("conversation",),
    "automations": ("automation",),
    "hosts": ("host",),
    "broker": ("broker", "join"),
    "dashboard": ("ui",),
    "doctor": ("doctor",),
    "shell": ("cd", "shell-init", "complete"),
}
_HELP = "A git worktree for every task, on this machine or another."
_EXAMPLES = 'Start with: stead new "fix login". Every command takes --help and --json.'

FAILED, WRONG_USAGE, UNREACHABLE, OWN_FAILURE, INTERRUPTED, READER_LEFT = 1, 2, 3, 125, 130, 141
_PASS_ON_EXIT_CODES = ("run", "wait")


def main() -> None:
    gc.disable()  # start-up makes many objects and no garbage
    arguments = sys.argv[1:]
    modules = [module for module, names in COMMANDS.items() if arguments[:1] and arguments[0] in names]
    if arguments == ["--version"]:
        print(f"stead {stead.__version__}")
        return
    app = build_app(modules or COMMANDS)
    gc.freeze()
    gc.enable()
    sys.exit(run(app, arguments))


def build_app(modules: Iterable[str] = COMMANDS) -> typer.Typer:
    app = typer.Typer(
        help=_HELP,
        epilog=_EXAMPLES,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback(invoke_without_command=True)(_show_help_alone)
    for module in modules:
        app.add_typer(importlib.import_module(f"stead.desktopnode.apps.cli.{module}").app)
    return app


def run(app: typer.Typer, arguments: Sequence[str]) -> int:
    own_arguments = arguments[: arguments.index("--")] if "--" in arguments else arguments
    as_json = "--json" in own_arguments
    output.prepare_streams()
    try:
        command = typer.main.get_command(app)
        _keep_summaries_whole(command)
        with command.make_context("stead", list(arguments)) as context:
            command.invoke(context)
        sys.stdout.flush()
    except typer.Exit as ending:
        return ending.exit_code
    except (KeyboardInterrupt, typer.Abort):
        output.say("Interrupted. Run the same command again to finish.")
        return INTERRUPTED
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return READER_LEFT
    except typer.TyperException as misuse:
        usage_context = getattr(misuse, "ctx", None)
        hint = f"{usage_context.command_path if usage_context else 'stead'} --help"
        output.report(stead.InvalidInput(misuse.format_message(), hint=hint), as_json)
        return WRONG_USAGE
    except Exception as cause:
        if os.environ.get("STEAD_DEBUG"):
            raise
        error = stead.SteadError.wrap(cause)
        output.report(error, as_json)
        if arguments[0] in _PASS_ON_EXIT_CODES:
            return OWN_FAILURE
        return UNREACHABLE if isinstance(error, stead.HostUnreachable | stead.OutcomeUnknown) else FAILED
    return 0


def _keep_summaries_whole(group: object) -> None:
    """A list of commands would otherwise cut each first sentence to fit one line."""
    for command in getattr(group, "commands", {}).values():
        command.short_help = re.split(r"(?<=\.)\s", command.help or "")[0]
        _keep_summaries_whole(command)


def _show_help_alone(context: typer.Context) -> None:
    if context.invoked_subcommand is None:
        print(context.get_help())


if __name__ == "__main__":
    main()
