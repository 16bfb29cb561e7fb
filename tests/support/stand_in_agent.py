"""Stands in for `claude` or `codex`, as its first argument says. It takes their documented flags, and no others.

Each line of input is a turn, which runs the hooks with that agent's documented payloads. A line that begins with `!`
is a command, for which it first asks permission.
"""

import argparse
import hashlib
import json
import os
import re
import subprocess
import sys
import tomllib
import uuid


def claude(words):
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("--settings", type=json.loads, default={})
    parser.add_argument("--resume")
    parser.add_argument("--print", action="store_true")
    parser.add_argument("prompt", nargs="?")
    given = parser.parse_args(words)
    assert not re.fullmatch(r"\S+", given.prompt or ""), "a lone word may be a subcommand, or taken for a mistyped one"
    assert not (os.environ.get("CLAUDECODE") or os.environ.get("CLAUDE_CODE_CHILD_SESSION")), "it is nested"
    return given.settings.get("hooks", {}), given.resume, given.prompt, given.print, {}


def codex(words):
    mode = words.pop(0) if words[:1] in (["resume"], ["exec"]) else None
    session = words.pop(0) if mode == "resume" else None
    parser = argparse.ArgumentParser(allow_abbrev=False)
    parser.add_argument("-c", "--config", action="append", default=[])
    parser.add_argument("prompt", nargs="?")
    given = parser.parse_args(words)
    config = tomllib.loads("\n".join(given.config))
    assert set(config) <= {"hooks"}, "any other key would replace the user's own"
    hooks = config.get("hooks", {})
    state, hash_name = hooks.pop("state", {}), os.environ.get("STAND_IN_HASH", "sha256")
    for event, [group] in [*hooks.items()]:
        label = re.sub("(?<=.)([A-Z])", r"_\1", event).lower()
        identity = {"event_name": label, "hooks": [{"async": False, "timeout": 600} | group["hooks"][0]]}
        digest = hashlib.sha256(json.dumps(identity, sort_keys=True, separators=(",", ":")).encode()).hexdigest()
        if state.get(f"/<session-flags>/config.toml:{label}:0:0") != {"trusted_hash": f"{hash_name}:{digest}"}:
            del hooks[event]
    return hooks, session, given.prompt, mode == "exec", {"model": "small", "turn_id": "1"}


def main():
    hooks, resumed, prompt, ends, extra = {"claude": claude, "codex": codex}[sys.argv[1]](sys.argv[2:])
    session = resumed or str(uuid.uuid4())
    common = {"session_id": session, "transcript_path": None, "cwd": ".", "permission_mode": "default", **extra}

    def fire(event, **fields):
        payload = json.dumps({**common, "hook_event_name": event, **fields}).encode()
        for hook in (hook for group in hooks.get(event, ()) for hook in group["hooks"]):
            ran = subprocess.run(hook["command"], shell=True, input=payload, capture_output=True)
            assert (ran.returncode, ran.stdout, ran.stderr) == (0, b"", b"")

    def turn(text):
        fire("UserPromptSubmit", prompt=text.strip())
        if text.startswith("!"):
            fire("PermissionRequest", tool_name="Bash", tool_input={"command": text[1:].strip()})
            sys.stdin.readline()
        answer = f"{'Again' if resumed else 'Done'}: {text.strip()}"
        fire("Stop", stop_hook_active=False, last_assistant_message=answer)

    if prompt:
        turn(prompt)
    for line in () if ends else sys.stdin:
        turn(line)


main()
