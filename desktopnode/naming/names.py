"""How the names that users give are checked."""

from stead.messages.errors import InvalidInput, TooLarge

#: Limit: The name of a task, or the title of a conversation.
MAX_NAME_CHARS = 500


def checked_name(name: str, of: str) -> str:
    """Any text will do, short of a blank one."""
    if not name.strip() or "\0" in name:
        raise InvalidInput(f"The {of}'s name cannot be blank or hold a NUL character.")
    if len(name) > MAX_NAME_CHARS:
        raise TooLarge(f"The {of}'s name may have {MAX_NAME_CHARS} characters, and this has {len(name)}.")
    return name
