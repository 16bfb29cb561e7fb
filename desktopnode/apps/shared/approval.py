"""What a person is shown before approving scripts."""

from collections.abc import Iterable, Iterator, Mapping

from stead import Script, Workspace
from stead.desktopnode.apps.shared import output


def facts(waiting: Mapping[Script, Workspace], host: str) -> Iterator[str]:
    for script, workspace in waiting.items():
        if script.is_outside_code:
            yield output.printable(
                f"The code in {workspace.path} is from {script.text}, outside the project's branches."
            )
            yield f"Scripts and hooks would run it as you on host {host}, beside copies of your ignored files."
            yield f"To read it first: stead diff {workspace.id[:8]} --with-base"
    if scripts := [_shown(script, workspace) for script, workspace in waiting.items() if not script.is_outside_code]:
        yield f"These scripts would run as you on host {host}:"
        yield from scripts


def question(waiting: Iterable[Script]) -> str:
    return "Approve it?" if any(each.is_outside_code for each in waiting) else "Approve them?"


def _shown(script: Script, workspace: Workspace) -> str:
    """Each line of the text has a mark, so that none can pass for Stead's own."""
    lines = [f"    | {_visible(line.expandtabs(4))}" for line in script.text.rstrip("\n").split("\n")]
    return "\n".join([output.printable(f"  {script.name} (in {workspace.path})"), *lines])


def _visible(line: str) -> str:
    """To the shell a no-break space is part of a word, so a `#` after one begins no comment."""
    return "".join(each if each.isprintable() else ascii(each)[1:-1] for each in line)
