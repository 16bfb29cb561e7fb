"""Another machine's notes on an operation under way. Git obeys them, so only what cannot harm this one is kept."""

import os
import re
import shlex
from collections.abc import Mapping
from typing import NamedTuple

from stead.hostnode.git.operation_state import STATE_FILES, STATE_FOLDERS
from stead.messages.errors import BadMessage

_OF_A_REBASE = "head-name onto orig-head autostash quiet verbose signoff gpg_sign_opt allow_rerere_autoupdate strategy"
_KNOWN = {
    "": " ".join(STATE_FILES),
    "rebase-merge": f"""{_OF_A_REBASE} strategy_opts git-rebase-todo git-rebase-todo.backup done msgnum end message
        message-squash message-fixup current-fixups author-script amend stopped-sha rewritten-list rewritten-pending
        squash-onto refs-to-delete patch interactive cdate_is_adate ignore_date reschedule-failed-exec dropped onto_name
        no-reschedule-failed-exec drop_redundant_commits keep_redundant_commits""",
    "rebase-apply": f"""{_OF_A_REBASE} strategy_opts next last msg patch info final-commit author-script original-commit
        abort-safety apply-opt applying rebasing keep messageid scissors sign threeway utf8 quoted-cr rerere-autoupdate
        rewritten dirtyindex""",
    "sequencer": "head todo opts abort-safety",
}
_LISTS_OF_STEPS = ("rebase-merge/git-rebase-todo", "sequencer/todo")
# Neither `exec`, which runs a command, nor `update-ref`, which moves another branch.
_HARMLESS_STEP = re.compile(
    rb"[ \t]*((pick|revert|edit|reword|fixup|squash|break|label|reset|merge|noop|drop|[perfsbltmd])([ \t\r].*)?|\r?)"
)
_STRATEGY = rb"(ort|recursive|resolve|octopus|ours|subtree)"
_PICK_OPTION = (
    rb"\s*(\[options]|strategy = %b|(no-commit|edit|allow-empty|allow-empty-message|drop-redundant-commits|signoff|"
    rb"keep-redundant-commits|record-origin|allow-ff|mainline|gpg-sign|strategy-option|allow-rerere-auto|"
    rb"default-msg-cleanup) = [\w =./@-]*|)" % _STRATEGY
)
_APPLY_OPTION = re.compile(
    r"-[Cp]\d+|-q|--(whitespace=[\w-]+|ignore-(space-change|whitespace)|reject|(ex|in)clude=.*|directory=.*)"
)
_LINES = {
    **dict.fromkeys(("onto", "orig-head", "autostash"), re.compile(rb"[0-9a-f]{40,64}")),
    "strategy": re.compile(_STRATEGY),  # any other names a program
    "opts": re.compile(_PICK_OPTION),
    "refs-to-delete": re.compile(rb"refs/rewritten/(?!.*\.\.)\S+"),
    "gpg_sign_opt": re.compile(rb"-S.*"),
}


class Screened(NamedTuple):
    files: dict[str, bytes]
    notes: list[str]


def check_state_file(path: str) -> None:
    if path.partition("/")[0] not in (STATE_FOLDERS if "/" in path else STATE_FILES):
        raise BadMessage(f"The other host sent {path[:200]!r} as part of a git operation, which it is not.")


def screen(files: Mapping[str, bytes], comment: bytes) -> Screened:
    """`comment` is how git begins one in this repository."""
    screened = Screened({}, [])
    for path, content in files.items():
        folder, _, name = path.rpartition("/")
        if path in _LISTS_OF_STEPS:
            screened.files[path] = _without_commands(content, comment, screened.notes)
        elif not (name in _KNOWN.get(folder, "").split() or (folder == "rebase-apply" and name.isdecimal())):
            if name == "update-refs":
                screened.notes.append("The rebase under way no longer updates other branches.")
        elif _is_harmless(name, content):
            screened.files[path] = content
        else:
            screened.files.update({path: b""} if name == "apply-opt" else {})  # git must find that one
            screened.notes.append(f"The operation under way goes on without its setting {path}.")
    return screened


def _without_commands(steps: bytes, comment: bytes, notes: list[str]) -> bytes:
    lines, commands = steps.split(b"\n"), 0
    for number, line in enumerate(lines):
        if not (line.lstrip(b" \t").startswith(comment) or _HARMLESS_STEP.fullmatch(line)):
            lines[number] = b"%b %b" % (comment, line)
            commands += line.split()[:1] in ([b"exec"], [b"x"])
    if commands:
        notes.append(
            "The rebase's exec lines came from another machine, so they are comments now. "
            "To run them: git rebase --edit-todo"
        )
    return b"\n".join(lines)


def _is_harmless(name: str, content: bytes) -> bool:
    if name == "apply-opt":
        try:
            return all(map(_APPLY_OPTION.fullmatch, shlex.split(os.fsdecode(content))))
        except ValueError:
            return False
    return name not in _LINES or all(map(_LINES[name].fullmatch, content.splitlines()))
