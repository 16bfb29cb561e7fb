"""What a named agent is, and the two that Stead ships."""

import json

import msgspec


class NamedAgent(msgspec.Struct, frozen=True, kw_only=True):
    """One of the three commands runs, followed by `hooks` and, if there is a prompt, by `prompt`."""

    #: What starts the agent. `{id}` stands for the conversation's id.
    command: tuple[str, ...]
    #: What resumes it. `{session}` stands for the id that it last reported. `command` runs instead if this is empty, or
    #: if the agent has reported no such id on this host.
    resume: tuple[str, ...] = ()
    #: What an automation runs. It gets no terminal, and must end by itself. Without it, `command` runs in a terminal.
    unattended: tuple[str, ...] = ()
    #: Further arguments that make the agent call `stead report`.
    hooks: tuple[str, ...] = ()
    #: Arguments that pass `{prompt}`, added only if there is one. Without them the prompt is the last argument.
    prompt: tuple[str, ...] = ()
    #: Variables that the agent gets empty, such as those that tell it that it runs inside another of its sessions.
    clears: tuple[str, ...] = ()


# Both agents give a hook's output to the model, and take some exit codes as an order to stop or to go on.
_HOOK = {"type": "command", "command": '"$STEAD_COMMAND" report hook >/dev/null 2>&1 || true', "timeout": 10}
_EVENTS = {
    "UserPromptSubmit": "user_prompt_submit",
    "PermissionRequest": "permission_request",
    "PostToolUse": "post_tool_use",
    "Stop": "stop",
}


def shipped_agents() -> dict[str, NamedAgent]:
    return {"claude": _claude_code(), "codex": _codex()}


def _claude_code() -> NamedAgent:
    """Hooks from `--settings` run beside those from its files."""
    hooks: dict[str, object] = {event: [{"hooks": [_HOOK]}] for event in (*_EVENTS, "Notification")}
    hooks["PreToolUse"] = [{"matcher": "AskUserQuestion", "hooks": [_HOOK]}]
    return NamedAgent(
        command=("claude",),
        resume=("claude", "--resume", "{session}"),
        unattended=("claude", "--print"),
        hooks=("--settings", _compact({"hooks": hooks})),
        prompt=("--", "{prompt} "),  # without the space, a lone word may be run as a subcommand, even after --
        # It sets these for its children. Started with them, it refuses to run or saves no session to resume.
        clears=("CLAUDECODE", "CLAUDE_CODE_CHILD_SESSION"),
    )


def _codex() -> NamedAgent:
    """Hooks from `-c` run beside those from its files, whereas `notify` would replace the user's own.

    It skips a hook whose hash it has not been given. So these, and no others, are vouched for, for this run alone.
    """
    handler = ",".join(f"{key}={json.dumps(value)}" for key, value in _HOOK.items())
    trusted = ",".join(
        f'"/<session-flags>/config.toml:{label}:0:0"={{trusted_hash="{_codex_hash(label)}"}}'
        for label in _EVENTS.values()
    )
    settings = [*(f"hooks.{event}=[{{hooks=[{{{handler}}}]}}]" for event in _EVENTS), f"hooks.state={{{trusted}}}"]
    return NamedAgent(
        command=("codex",),
        resume=("codex", "resume", "{session}"),
        unattended=("codex", "exec"),
        hooks=tuple(word for setting in settings for word in ("-c", setting)),
        prompt=("--", "{prompt}"),
    )


def _codex_hash(label: str) -> str:
    from hashlib import sha256  # slow to import

    identity = {"event_name": label, "hooks": [{**_HOOK, "async": False}]}
    return f"sha256:{sha256(_compact(identity).encode()).hexdigest()}"


def _compact(value: object) -> str:
    return json.dumps(value, sort_keys=True, separators=(",", ":"))
