"""A spare's files are older than the create, so build output that is copied with its times would pass for theirs.

Dating them anew makes git read them all again. So it is done only for a script that may copy in that way.
"""

import os
import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from stead.hostnode.git.command import Lane
from stead.hostnode.spares.spare import Spare
from stead.hostnode.spares.surroundings import text_of_script

_KEEPS_TIMES = re.compile(
    r"\bg?cp\b[^\n;|&]*\s(-[A-Za-z]*[aplcs]|--(archive|preserve|link|symbolic))"
    r"|\b(rsync|rclone|ditto|tar|unzip|cpio|ln|mv|copytree|copy2|preserveTimestamps)\b"
)
_RUNNERS_FILES = {
    **dict.fromkeys(("npm", "pnpm", "yarn", "bun"), ("package.json",)),
    "make": ("Makefile",),
    "just": ("justfile",),
    "task": ("Taskfile.yml",),
    "lefthook": ("lefthook.yml",),
    "pre-commit": (".pre-commit-config.yaml",),
}
_MOST_SCRIPTS = 20


def may_keep_times(scripts: Iterable[str], tree: Path) -> bool:
    """Follows them into the scripts that they name."""
    texts, seen = list(scripts), set[Path]()
    for text in texts:
        if _KEEPS_TIMES.search(re.sub(r"(?m)^\s*#.*", "", text)):
            return True
        for word in dict.fromkeys(re.findall(r"[\w./+-]+", text)):
            for file in (tree / name for name in (word, word.lstrip("/"), *_RUNNERS_FILES.get(word, ()))):
                if file not in seen and len(seen) < _MOST_SCRIPTS and (named := text_of_script(file)):
                    seen.add(file)
                    texts.append(named)
    return False


def date_anew(spare: Spare) -> None:
    for path in spare.git("ls-files", "-z").fields:
        with suppress(FileNotFoundError):  # it is sparse, or waits for its filter
            os.utime(spare.tree / path, follow_symlinks=False)
    spare.refresh_index(Lane.SLOW)
