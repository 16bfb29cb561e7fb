"""The entry point. It loads only the module of the command that was asked for, and reports every failure one way."""

from __future__ import annotations

import atexit
import gc
import os
import re
import sys
from collections.abc import Sequence
from contextlib import suppress

import stead
from stead._utf8 import restart_in_utf8

TYPE_CHECKING = False  # typing is slow to import
if TYPE_CHECKING:
    import typer

FAILED, WRONG_USAGE, UNREACHABLE, OWN_FAILURE, INTERRUPTED, READER_LEFT = 1, 2, 3, 125, 130, 141
_PASS_ON_EXIT_CODES = ("run", "wait")


def main() -> None:
    gc.disable()  # start-up makes many objects and no garbage
    restart_in_utf8()
    arguments = sys.argv[1:]
    if arguments == ["--version"]:
        print(f"stead {stead.__version__}")
        return
    if arguments[:1] == ["report"] and _report_quickly(arguments[1:]):
        return
    code: list[int] = []
    atexit.register(_exit_at_once, code)  # before the imports that follow, so that their handlers run first
    from stead.desktopnode.apps.cli.catalog import build_app, modules_for

    modules = modules_for(arguments[0]) if arguments else []
    app = build_app(modules, only=arguments[0]) if modules else build_app()
    gc.freeze()
    gc.set_threshold(20_000)  # most commands end before that, and the default costs each several milliseconds
    gc.enable()
    code.append(run(app, arguments))
    sys.exit(*code)


def _report_quickly(words: list[str]) -> bool:
    """An agent waits for its hooks. Other forms, and failures, are left to the full command, which explains them."""
    if words == ["hook"]:
        from stead._hooks import run_hook

        run_hook()
        return True
    if words[:1] == ["said"] and len(words) % 2 and words[1::2] in (["--role"], ["--role", "--session"]):
        _report_said(role=words[2], session="".join(words[4:]))
        return True
    if words and not any(word.startswith("-") for word in words):
        with suppress(Exception):
            stead.report(words[0], " ".join(words[1:]))
            return True
    return False


def _report_said(role: str, session: str) -> None:
    """Standard input can be read only once, so this explains its own failure."""
    from stead._reporting import read_message

    try:
        stead.report_said(role, read_message(), session=session)
    except KeyboardInterrupt:
        sys.exit(INTERRUPTED)
    except Exception as cause:
        from stead.desktopnode.apps.shared import output

        output.prepare_streams()
        output.report(stead.SteadError.wrap(cause), as_json=False)
        sys.exit(FAILED)


def _exit_at_once(code: list[int]) -> None:
    """Python would go on to take every module apart, which is a twentieth of a short command's time."""
    if code:
        for stream in (sys.stdout, sys.stderr):
            with suppress(OSError, ValueError, AttributeError):  # it may be closed, or there may be none
                stream.flush()
        os._exit(*code)


def run(app: typer.Typer, arguments: Sequence[str]) -> int:
    import typer

    from stead.desktopnode.apps.shared import output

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
        message = misuse.format_message()
        if usage_context and "extra argument" in message and (examples := usage_context.command.epilog):
            message += examples.removeprefix("\b")  # they show the option or the quotes that the extra words lack
        output.report(stead.InvalidInput(message, hint=hint), as_json)
        return WRONG_USAGE
    except Exception as cause:
        #: Reads STEAD_DEBUG: With `1`, a failure shows its traceback.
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


if __name__ == "__main__":
    main()
