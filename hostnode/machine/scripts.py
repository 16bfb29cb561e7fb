"""The command that runs a script's text."""

import hashlib
import os
import re
import textwrap
from collections.abc import Sequence
from pathlib import Path

from stead.actors.state.home import write_atomically
from stead.messages.errors import InvalidInput

_SHELLS = {"ash", "bash", "dash", "ksh", "mksh", "sh", "zsh"}
_NOT_SYNTAX = re.compile(
    r"(?P<blank>\\\n|(?<![^\s;])#[^\n]*)"
    r"""|(?P<document>(?<!<)<<(?!<)-?\s*\\?['"]?(?P<end>\w*).*?(?:\n\t*(?P=end)\n(?<=\S\n)|\Z))"""
    r"""|\\.|\$'(?:\\.|[^'\\])*'|'[^']*'|"(?:\\.|[^"\\])*"|`[^`]*`""",
    re.DOTALL,
)
_WHOLE_LINE = re.compile(r"(?:(?:&&|\|)\s*|.)+")
_QUESTION = re.compile(
    r"(^|[;&|({]|\b(then|do|else)\b)\s*(\[\[?|!|\(\(|test|command -v|type|which|hash|grep)\s.*&&", re.S
)
_GOES_ON = re.compile(r"([;&]|(^|[\s;])(then|do|else|in))$")
_PARAMETER = re.compile(r"\$\{?[@*#1-9]|\b(getopts|shift)\b")
_TAKES_NO_WORDS = re.compile(r"([;&)}]|(^|[\s;])(done|fi|esac))$")
# A plain command, since macOS's shell goes on after a subshell that fails. It leaves `$?` as it was.
_SAME_STATUS = '; /bin/sh -c "exit $?"'


def script_command(text: str, home: Path, arguments: Sequence[str] = ()) -> list[str]:
    """A shell stops at the first line that fails. A `#!` line names another program than `/bin/sh`."""
    text = text.removeprefix("\ufeff").replace("\r\n", "\n")
    if not text.lstrip().startswith("#!"):
        flags = "-ec" if "\n" in text.strip() else "-c"
        if arguments:
            return ["/bin/sh", flags, _stopping_at_chains(_taking_arguments(text)), "sh", *arguments]
        return ["/bin/sh", flags, _stopping_at_chains(text)]
    first_line, _, rest = text.lstrip().partition("\n")
    if text.lstrip("\n")[0] in " \t":
        rest = textwrap.dedent(rest)
    program = first_line.removeprefix("#!").split() or ["/bin/sh"]
    if any(os.path.basename(word) in _SHELLS for word in program):
        first_line, rest = "set -e", _stopping_at_chains(rest)  # in its place, so that the lines keep their numbers
    return [*program, str(_saved(f"{first_line}\n{rest}\n", home)), *arguments]


def _taking_arguments(text: str) -> str:
    """One line that names no parameter gets them at its end. They are never dropped in silence."""
    if _PARAMETER.search(_NOT_SYNTAX.sub(lambda found: found[0] if found[0][0] in '"`<' else " ", text)):
        return text
    syntax = _NOT_SYNTAX.sub(_masked, text).rstrip()
    if "\n" in syntax.strip() or not syntax or _TAKES_NO_WORDS.search(syntax):
        raise InvalidInput('This script has no place for arguments. Write "$@" where they belong.', hint="")
    return f'{text[: len(syntax)]} "$@"'


def _stopping_at_chains(text: str) -> str:
    """`set -e` overlooks a failing `a` in `a && b`. That is right only where `a` is a question, as `[ -f x ]` is."""
    syntax = _NOT_SYNTAX.sub(_masked, text).rstrip()
    for found in reversed([*_WHOLE_LINE.finditer(syntax)][:-1]):
        line = found[0].rstrip()
        is_closed = all(line.count(opening) == line.count(closing) for opening, closing in ("()", "[]", "{}"))
        if "&&" in line and is_closed and not (_QUESTION.search(line) or _GOES_ON.search(line)):
            end = found.start() + len(line)
            text = text[:end] + _SAME_STATUS + text[end:]
    return text


def _masked(found: re.Match[str]) -> str:
    """As long as the original. Nothing may be added to the last line of a here-document."""
    if found["document"]:
        return ";" * (len(found[0]) - 1) + "\n"
    return (" " if found["blank"] else "_") * len(found[0])


def _saved(text: str, home: Path) -> Path:
    """A file is the one way to take a script that every interpreter has, and it leaves standard input free."""
    content = text.encode()
    file = home / "host" / "scripts" / hashlib.sha256(content).hexdigest()
    file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    write_atomically(file, content, durable=False)
    return file
