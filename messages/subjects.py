"""The NATS subjects. Each begins with its host and names its caller, so a broker's permissions can tell them apart.

stead.HOST.event                        heartbeats and deltas
stead.HOST.request.CALLER               requests
stead.HOST.reply.CALLER.INBOX.TOKEN     replies; the inbox is one link's, and the token one send's
"""

import re

from stead.messages.errors import InvalidInput

LOCAL_HOST = "local"

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_-]{0,62}")
_INBOX_AND_TOKEN = re.compile(r"[A-Za-z0-9-]{1,64}\.[A-Za-z0-9-]{1,128}")


def is_name(text: str) -> bool:
    """Whether the text is safe as one subject token, as a string in a broker's settings and as a file name."""
    return _NAME.fullmatch(text) is not None


def check_name(name: str, of: str) -> str:
    if not is_name(name):
        raise InvalidInput(
            f"{name[:80]!r} cannot name a {of}: use 1 to 63 ASCII letters, digits, hyphens and underscores, "
            "beginning with a letter or digit."
        )
    return name


def check_host_name(name: str) -> str:
    if name.lower() == LOCAL_HOST:
        raise InvalidInput(f"{name!r} cannot name a host on a broker: every machine calls its own host that.")
    return check_name(name, "host")


def events(host: str) -> str:
    return f"stead.{host}.event"


def requests(host: str, caller: str = "*") -> str:
    return f"stead.{host}.request.{caller}"


def replies(host: str, caller: str = "*", inbox: str = "*", token: str = "*") -> str:
    return f"stead.{host}.reply.{caller}.{inbox}.{token}"


def last_token(subject: str) -> str:
    """A request's caller, or a reply's token."""
    return subject.rpartition(".")[2]


def is_reply_to(host: str, caller: str, subject: str) -> bool:
    """A broker does not check where a request asks to be answered, so the host must."""
    prefix = replies(host, caller).removesuffix("*.*")
    return (
        is_name(caller) and subject.startswith(prefix) and _INBOX_AND_TOKEN.fullmatch(subject, len(prefix)) is not None
    )
