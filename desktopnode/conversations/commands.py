"""The arguments that a conversation's process gets."""

import os
import re
from collections.abc import Mapping, Sequence

from stead.desktopnode.preferences.agents import NamedAgent
from stead.messages.errors import InvalidInput, TooLarge

#: Limit: An agent's prompt.
MAX_PROMPT_BYTES = 120_000  # Linux allows one argument 128 KiB

_PLACEHOLDER = re.compile(r"(?<![${])\{(\w+)\}")  # ${id} is a shell's, and {{id}} a template's


def arguments(
    command: Sequence[str], agent: NamedAgent | None, values: Mapping[str, str], prompt: str | None
) -> tuple[str, ...]:
    """Each argument is filled in once, so nothing in a prompt is taken for a placeholder."""
    words = _filled([*command, *(agent.hooks if agent else ())], values)
    if prompt:
        passing = (agent and agent.prompt) or (("--", "{prompt}") if prompt.startswith("-") else ("{prompt}",))
        return (*words, *_filled(passing, {**values, "prompt": prompt}))
    return words


def check_prompt(prompt: str | None) -> None:
    if prompt is None:
        return
    if not prompt.strip() or re.search("[\0\ud800-\udfff]", prompt):
        raise InvalidInput("A prompt must be UTF-8 text that is not empty and has no NUL.", hint="")
    if (size := len(prompt.encode())) > MAX_PROMPT_BYTES:
        limit = f"A prompt may have {MAX_PROMPT_BYTES:,} bytes, and this has {size:,}."
        raise TooLarge(f"{limit} Put it in a file, and ask the agent to read that.", hint="")


def _filled(words: Sequence[str], values: Mapping[str, str]) -> tuple[str, ...]:
    return tuple(_PLACEHOLDER.sub(lambda found: values.get(found[1], found[0]), os.fspath(word)) for word in words)
