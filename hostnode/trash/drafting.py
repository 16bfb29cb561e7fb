"""Writing freed files into a folder of their own, from git's objects and with no conversion."""

import os
import stat
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import Path

from stead.hostnode.git.command import Lane, git, settings_environment
from stead.hostnode.git.hashing import object_format_of
from stead.hostnode.git.profiles import PLUMBING
from stead.hostnode.git.readers.parsing import parse_batch
from stead.hostnode.machine.disk import opened_folder
from stead.hostnode.objects.plumbing import look_up, plumb
from stead.hostnode.trash.freed import Node, folders_above
from stead.messages.errors import GitFailed

_BATCH_BYTES = 16 * 2**20
# A repository's own attributes file overrules every other.
_NO_CONVERSION = "* -text -ident -filter !eol !working-tree-encoding\n"
_PLAIN_CHECKOUT = {"checkout.workers": "0", "core.splitIndex": "false", "core.sparseCheckout": "false"}


def make_empty_repository(folder: Path, like_oid: str) -> None:
    plumb(folder, "init", "--bare", "--template=", f"--object-format={object_format_of(like_oid)}")


def check_out(tree: Path, files: Sequence[Node], common_dir: Path, env: Mapping[str, str]) -> list[Node]:
    """On every core. Returns the files that it wrote: all, or none if an object cannot be read."""
    (git_dir := tree.with_suffix(".git")).mkdir()
    make_empty_repository(git_dir, files[0].oid)
    (git_dir / "info").mkdir()
    (git_dir / "info/attributes").write_text(_NO_CONVERSION)
    places = {"GIT_DIR": git_dir, "GIT_WORK_TREE": tree, "GIT_OBJECT_DIRECTORY": common_dir / "objects"}
    env = {**env, **{name: str(place) for name, place in places.items()}, **settings_environment(_PLAIN_CHECKOUT)}
    run = partial(git, tree, profile=PLUMBING, env=env, lane=Lane.SLOW)
    entries = (
        b"%s %s\t%s\0" % (b"100755" if node.mode & stat.S_IXUSR else b"100644", node.oid.encode(), node.path)
        for node in files
    )
    try:
        run("update-index", "-z", "--index-info", stdin=b"".join(entries))
        run("checkout-index", "--all")
    except GitFailed:
        return []
    return list(files)


def write_each(tree: Path, files: Sequence[Node], common_dir: Path, env: Mapping[str, str]) -> list[Node]:
    """Slower, but it does without any that cannot be had. Returns the files that it wrote."""
    written = []
    with opened_folder(tree) as top:
        for folder in sorted(folders_above(node.path for node in files))[1:]:
            os.mkdir(folder, dir_fd=top)
        for node, content in _with_content(common_dir, files, env):
            if content is not None:
                with open(node.path, "wb", opener=partial(os.open, mode=0o600, dir_fd=top)) as file:
                    file.write(content)
                written.append(node)
    return written


def fetch_promised(common_dir: Path, files: list[Node], env: Mapping[str, str]) -> list[Node]:
    """Those that are there afterwards. A fresh partial clone has only the files of its own checkout."""
    oids = {node.oid for node in files}
    if absent := oids - look_up(common_dir, oids, env).keys():
        git(
            common_dir,
            "cat-file",
            "--batch-check",
            stdin="\n".join(absent).encode(),
            env={"GIT_DIR": "."},
            lane=Lane.EXTERNAL,
            ok_codes=None,
        )
        absent -= look_up(common_dir, absent).keys()
    return [node for node in files if node.oid not in absent]


def _with_content(
    common_dir: Path, files: Sequence[Node], env: Mapping[str, str]
) -> Iterator[tuple[Node, bytes | None]]:
    for batch in _batches(files):
        oids = (node.oid for node in batch)
        output = plumb(common_dir, "cat-file", "--batch", "--buffer", lines=oids, env=env, lane=Lane.SLOW).stdout
        for node, found in zip(batch, parse_batch(output), strict=True):
            yield node, found.content if found and found.type == "blob" and len(found.content) == node.size else None


def _batches(files: Sequence[Node]) -> Iterator[Sequence[Node]]:
    start = size = 0
    for end, node in enumerate(files, 1):
        size += node.size
        if size >= _BATCH_BYTES or end == len(files):
            yield files[start:end]
            start, size = end, 0
