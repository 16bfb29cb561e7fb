import typer

from stead import DesktopNode, Unsupported, Workspace

app = typer.Typer()


def run_in(desk: DesktopNode, workspace: Workspace, command: list[str], *, skip_setup: bool, as_json: bool) -> int:
    """Runs the command in the foreground and returns its exit code."""
    raise Unsupported("Commands cannot be run yet.")
