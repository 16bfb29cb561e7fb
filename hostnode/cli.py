"""The `stead-host` command. It uses argparse, which imports in a small part of typer's time."""

import argparse
import io
import json
import logging
import sys
from collections.abc import Sequence
from typing import NoReturn

import msgspec

from stead._reporting import STATES, read_message, report, report_said
from stead._utf8 import restart_in_utf8
from stead.actors.links.nats.loading import load_access
from stead.actors.state.home import state_home
from stead.actors.state.host_lock import running_host
from stead.hostnode.daemon import service
from stead.hostnode.daemon.logs import log_to
from stead.messages.errors import HostUnreachable, InvalidInput, SteadError
from stead.messages.version import VERSION

_EXAMPLES = """\
examples:
  stead-host join < box.token     keep a token from `stead broker invite host box`
  stead-host serve                serve this machine, and that broker
  stead-host unit                 have systemd or launchd do so from now on
"""
_NAME_HELP = "this host's name on the broker (default: the one it joined as, else this machine's)"


def main(arguments: Sequence[str] | None = None) -> int:
    arguments = sys.argv[1:] if arguments is None else arguments
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        options = _parser().parse_args(arguments)
        options.run(options)
    except (SteadError, OSError) as error:
        return _fail(SteadError.wrap(error), as_json="--json" in arguments)
    except KeyboardInterrupt:
        return 130
    return 0


def _serve(options: argparse.Namespace) -> None:
    restart_in_utf8()
    log_to(logging.StreamHandler(sys.stdout if options.json else sys.stderr), as_json=options.json)
    service.serve(state_home(), options.name)


def _join(options: argparse.Namespace) -> None:
    from stead.actors.links.nats.joining import join, read_token

    membership = join(read_token(options.token, "host", sys.stdin), "host")
    holder = running_host(state_home())
    is_served = holder and not holder.on_demand
    advice = "Restart the running host to use it." if is_served else "Start the host with: stead-host serve"
    _report(options, msgspec.to_builtins(membership), notes=[*membership.notes(), advice])


def _unit(options: argparse.Namespace) -> None:
    unit = service.install_unit(state_home(), options.name)
    _report(options, {"path": str(unit.path)}, str(unit.path), unit.notes)


def _status(options: argparse.Namespace) -> None:
    home = state_home()
    if not (holder := running_host(home)):
        raise HostUnreachable(f"No host node serves {home}.", hint="stead-host serve")
    joined = load_access(home, "host", use_environment=False)
    line = f"Process {holder.pid}, version {holder.version}, serves {home}."
    notes = [f"It has joined {joined.urls[0]} as {joined.name}."] if joined else []
    _report(options, msgspec.to_builtins(holder) | {"joined_as": joined and joined.name}, line, notes)


def _pass_on(options: argparse.Namespace) -> None:
    if options.state != "said":
        report(options.state, " ".join(options.text))
    else:
        report_said(options.role, " ".join(options.text) or read_message(), session=options.session)
    _report(options, {"state": options.state})


def _report(options: argparse.Namespace, value: object, line: str = "", notes: Sequence[str] = ()) -> None:
    if text := json.dumps(value) if options.json else line:
        print(text)
    for note in notes:
        print(note, file=sys.stderr)


def _fail(error: SteadError, *, as_json: bool) -> int:
    if as_json:
        print(json.dumps({"error": {"code": error.code, "message": error.message, "hint": error.hint}}))
    else:
        print(
            f"error [{error.code}]: {error.message}" + (f"\nTry: {error.hint}" if error.hint else ""), file=sys.stderr
        )
    return 3 if isinstance(error, HostUnreachable) else 2 if isinstance(error, _Misuse) else 1


class _Misuse(InvalidInput):
    """The command line itself is wrong."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise _Misuse(message, hint=f"{self.prog} --help")


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(
        prog="stead-host",
        description="The node that keeps this machine's worktrees.",
        epilog=_EXAMPLES,
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"stead-host {VERSION}")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, run, summary in (
        ("serve", _serve, "run a host node in the foreground"),
        ("join", _join, "keep a broker's token"),
        ("unit", _unit, "write a systemd user unit, or on macOS a launchd agent, that runs `serve`"),
        ("status", _status, "say whether a host node is running; exits with 3 if none is"),
        ("report", _pass_on, "from inside a process, say whether it needs a person; the same as `stead report`"),
    ):
        command = commands.add_parser(name, help=summary, description=summary, allow_abbrev=False)
        command.set_defaults(run=run)
        command.add_argument("--json", action="store_true", help="print JSON")
    commands.choices["join"].add_argument("token", nargs="?", metavar="TOKEN", help="default: read standard input")
    commands.choices["report"].add_argument("state", choices=(*STATES, "said"))
    commands.choices["report"].add_argument("--role", default="", help="with said: who said it, such as assistant")
    commands.choices["report"].add_argument("--session", default="", metavar="ID", help="with said: the agent's own id")
    commands.choices["report"].add_argument("text", nargs="*", metavar="TEXT", help="what to show with it")
    for name in ("serve", "unit"):
        commands.choices[name].add_argument("--name", help=_NAME_HELP)
    return parser


if __name__ == "__main__":
    sys.exit(main())
