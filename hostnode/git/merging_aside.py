"""Keeps a merge that nobody has asked for out of every checkout.

Git starts a merge driver in the top folder and puts its temporary files there, and some drivers write the merged file.
"""

import os
import shlex
import shutil
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from posixpath import normpath

from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.command import ask_git
from stead.hostnode.git.fork_point import merge_base
from stead.hostnode.git.profiles import ASKING
from stead.hostnode.git.reader import RefReader
from stead.hostnode.git.readers.config import Settings
from stead.hostnode.git.readers.parsing import parse_batch
from stead.hostnode.git.trial_merge import Trial, trial_merge

_REMEMBERED_ANSWERS = 1024

Merge = Callable[[Path, Mapping[str, str]], Trial]  # given a top folder and git's variables


def merge_drivers(settings: Settings) -> list[str]:
    """Their commands."""
    return [values[-1] for key, values in settings.items() if key.startswith("merge.") and key.endswith(".driver")]


@contextmanager
def place_to_merge(
    checkout: Checkout, settings: Settings, paths: Iterable[str]
) -> Iterator[tuple[Path, dict[str, str]]]:
    """Yields a top folder and git's variables. A stand-in has the attributes of `paths`, and the drivers' scripts."""
    if not merge_drivers(settings):
        yield checkout.path, {}
        return
    with _stand_in(checkout, settings, _attributes_on_disk(checkout, paths)) as place:
        yield place


def merge_again_if_attributes_differ(
    trial: Trial, checkout: Checkout, settings: Settings, tree: str, env: Mapping[str, str], merge: Merge
) -> Trial:
    """`trial` went by the checkout's merge attributes, and the result goes by those that `tree` has.

    Git 2.38 reads them only from files, so the second merge is made in a stand-in.
    """
    on_disk = _attributes_on_disk(checkout, trial.combined)
    stored = _stored(checkout, tree, [*on_disk], env) if on_disk else {}
    if all(stored[path].splitlines() == on_disk[path].splitlines() for path in stored):
        return trial
    with _stand_in(checkout, settings, on_disk | stored) as (folder, places):
        return merge(folder, {**env, **places})


def _attributes_on_disk(checkout: Checkout, paths: Iterable[str]) -> dict[str, bytes]:
    """Each file that could have attributes for these paths. One that is not there is empty."""
    files = filter(_is_inside, {str(folder / ".gitattributes") for path in paths for folder in Path(path).parents})
    return {
        file: (checkout.path / file).read_bytes() if os.path.isfile(checkout.path / file) else b"" for file in files
    }


def _stored(checkout: Checkout, tree: str, paths: Sequence[str], env: Mapping[str, str]) -> dict[str, bytes]:
    paths = [path for path in paths if "\n" not in path]  # git's answer could not be told from the next
    names = os.fsencode("".join(f"{tree}:{path}\n" for path in paths))
    answers = parse_batch(ask_git(checkout.path, "cat-file", "--batch", stdin=names, env=env).stdout)
    return {
        path: found.content if found and found.type == "blob" else b""
        for path, found in zip(paths, answers, strict=True)
    }


@contextmanager
def _stand_in(
    checkout: Checkout, settings: Settings, attributes: Mapping[str, bytes]
) -> Iterator[tuple[Path, dict[str, str]]]:
    scripts: set[str] = set()
    for command in merge_drivers(settings):
        with suppress(ValueError):  # a quote that is not closed
            scripts.update(map(normpath, shlex.split(command)))
    with tempfile.TemporaryDirectory(prefix="stead-merge-", ignore_cleanup_errors=True) as folder:
        for path in filter(_is_inside, scripts):
            if os.path.isfile(checkout.path / path):
                Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(checkout.path / path, Path(folder, path))
        for path in filter(attributes.get, attributes):
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, path).write_bytes(attributes[path])
        yield Path(folder), {"GIT_DIR": str(checkout.admin_dir), "GIT_WORK_TREE": folder}


def _is_inside(path: str) -> bool:
    return normpath(path).partition("/")[0] not in ("", "..")


def adds_nothing(reader: RefReader, commit: str, tip: str) -> bool:
    """Whether `tip` has the changes of `commit`, as after a squash."""
    return bool(merge_base(reader, commit, tip)) and _merged(reader.common_dir, tip, commit) == reader.tree_of(tip)


@lru_cache(_REMEMBERED_ANSWERS)
def _merged(common_dir: Path, ours: str, theirs: str) -> str | None:
    with tempfile.TemporaryDirectory(prefix="stead-merge-", ignore_cleanup_errors=True) as folder:
        Path(folder, "info").mkdir()
        Path(folder, "info", "alternates").write_bytes(bytes(common_dir / "objects"))
        places = {"GIT_DIR": str(common_dir), "GIT_WORK_TREE": folder, "GIT_OBJECT_DIRECTORY": folder}
        trial = trial_merge(Path(folder), ours, theirs, places, profile=ASKING)
    return trial.tree if trial.is_clean else None
