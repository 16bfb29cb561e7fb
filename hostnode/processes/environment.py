"""The environment that a command or script gets. It holds secrets, so it is never stored or logged."""

from collections.abc import Mapping

from stead.messages.errors import InvalidInput

# These describe where the caller stood, such as inside a git hook or another workspace.
_WITHHELD = (
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_DIR",
    "GIT_INDEX_FILE",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_WORK_TREE",
    "OLDPWD",
    "STEAD_CONVERSATION_ID",
    "STEAD_NATS_URL",
    "STEAD_PORT",
)


def compose(base: Mapping[str, str], *additions: Mapping[str, str]) -> dict[str, str]:
    environment = {name: value for name, value in base.items() if name not in _WITHHELD}
    for addition in additions:
        environment.update(addition)
    for name, value in environment.items():
        if not name or "=" in name or "\0" in name + value:
            raise InvalidInput(f"{name.partition('=')[0][:80]!r} cannot be an environment variable as given.")
    return environment
