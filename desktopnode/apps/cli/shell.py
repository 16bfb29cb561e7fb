"""`shell-init`, which prints the shell's side of `stead cd` and of completion, and `complete`, which that calls."""

import os
import re
from enum import StrEnum
from typing import Annotated

import typer

from stead import InvalidInput, NotReady
from stead.desktopnode.apps.cli.catalog import PATH_OPTIONS
from stead.desktopnode.apps.cli.common import Name, find_workspace, open_desk
from stead.desktopnode.apps.cli.completion import candidates, split_line
from stead.desktopnode.apps.cli.declaring import Commands
from stead.desktopnode.apps.cli.subfolder import subfolder_here
from stead.desktopnode.apps.shared import output

app = Commands()


class Shell(StrEnum):
    BASH = "bash"
    ZSH = "zsh"
    FISH = "fish"


_POSIX_CD = """\
stead() {
    if [ "${1-}" = cd ] && [ "${2-}" != --help ] && [ "${2-}" != -h ]; then
        local folder
        folder=$(STEAD_SHELL_CD=1 command stead "$@") && builtin cd -- "$folder"
    else
        command stead "$@"
    fi
}
"""
_SCRIPTS = {
    Shell.BASH: _POSIX_CD
    + """\
_stead_complete() {
    COMPREPLY=()
    local line
    while IFS= read -r line; do COMPREPLY+=("$line"); done \\
        < <(command stead complete bash -- "${COMP_LINE:0:COMP_POINT}" "$2" 2>/dev/null)
}
complete -o default -F _stead_complete stead
""",
    Shell.ZSH: _POSIX_CD
    + """\
_stead_complete() {
    local -a found
    found=(${(f)"$(command stead complete zsh -- "${words[1,CURRENT-1]} $QIPREFIX$PREFIX" 2>/dev/null)"})
    if (( $#found )); then compadd -a found; else _files; fi
}
(( $+functions[compdef] )) || { autoload -Uz compinit && compinit; }
compdef _stead_complete stead
""",
    Shell.FISH: """\
function stead
    if test "$argv[1]" = cd; and not contains -- "$argv[2]" --help -h
        set -l folder (STEAD_SHELL_CD=1 command stead $argv); and cd $folder
    else
        command stead $argv
    end
end
complete -c stead -f -a '(command stead complete fish -- (commandline -cp) 2>/dev/null)'
"""
    + f"complete -c stead {' '.join(f'-l {option}' for option in PATH_OPTIONS)} -r -F\n",
}
_SET_UP = 'eval "$(stead shell-init bash)"'


@app.command(f"{_SET_UP}    # in ~/.bashrc; zsh is alike", "stead shell-init fish | source")
def shell_init(shell: Annotated[Shell | None, typer.Argument(help="Default: the one in SHELL.")] = None) -> None:
    """Print shell code that adds `stead cd NAME` and completion."""
    name = shell or os.path.basename(os.environ.get("SHELL", ""))
    if name not in [*Shell]:
        raise InvalidInput(f"Name a shell: {', '.join(Shell)}.", hint=_SET_UP)
    script = _SCRIPTS[Shell(name)]
    output.result({"script": script}, lambda: print(script, end=""))


@app.command('stead cd "fix login"')
def cd(name: Name) -> None:
    """Change into a workspace, at the subfolder that you are in. It needs `stead shell-init`."""
    if not os.environ.get("STEAD_SHELL_CD"):
        raise InvalidInput("Only your shell can change its folder. Add this line to its start-up file.", hint=_SET_UP)
    with open_desk() as desk:
        workspace = find_workspace(desk, name)
        subfolder = subfolder_here(desk, workspace)
    if workspace.host != "local":
        raise InvalidInput(
            f"{workspace.name!r} is on host {workspace.host}.", hint=f"stead run {workspace.id[:8]} -- sh"
        )
    if not os.path.isdir(workspace.path):
        raise NotReady(f"{workspace.name!r} has no folder: it is {workspace.status}.")
    folder = os.path.join(workspace.path, subfolder)
    is_there = subfolder and os.path.isdir(folder) and os.path.realpath(folder).startswith(f"{workspace.path}/")
    path = folder if is_there else workspace.path
    output.result_text({"path": path}, path)


@app.command(hidden=True)
def complete(shell: Shell, line: str, replaced: Annotated[str, typer.Argument()] = "") -> None:
    """Prints what may finish the line's last word. Bash replaces only `replaced`, the part after a colon or quote."""
    words, quote = split_line(line)
    typed = words[-1]
    for candidate in candidates(words[1:-1], typed):
        if candidate != output.printable(candidate):
            continue
        if shell is Shell.BASH:
            candidate = _quoted(candidate[len(typed) - len(split_line(quote + replaced)[0][-1]) :], quote)
        print(candidate)


def _quoted(text: str, open_quote: str) -> str:
    if open_quote == "'":
        return text.replace("'", "'\\''")
    if open_quote == '"':
        return re.sub(r'(["\\$`])', r"\\\1", text).replace("!", '"\\!"')
    return re.sub(r"([^\w@%+,./\-\x80-\U0010ffff])", r"\\\1", text)
