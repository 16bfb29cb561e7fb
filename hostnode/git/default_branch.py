"""Which branch is a repository's main line, and which refs follow a remote's branches."""

from collections.abc import Iterator, Mapping
from typing import NamedTuple

from stead.hostnode.git.branch_settings import configured_upstream
from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.reader import BRANCHES, REMOTES, RefReader
from stead.hostnode.git.readers.config import Settings, is_true, last_value


class DefaultBranch(NamedTuple):
    """`local` and `remote` are full names of refs that exist. At least one is there."""

    name: str
    local: str | None
    remote: str | None  # the local branch's upstream, or else a remote's branch of that name
    is_guess: bool = False  # nothing names it but the main checkout's HEAD

    @property
    def refs(self) -> tuple[str, ...]:
        """The local one comes first."""
        return tuple(ref for ref in (self.local, self.remote) if ref)


def default_branch(reader: RefReader) -> DefaultBranch | None:
    """None if no candidate has a commit. Asks no remote, and starts no process where libgit2 reads the refs."""
    settings = reader.settings()
    remotes = remote_names(settings)
    for name, holders, is_guess in _candidates(reader, settings, remotes):
        local = BRANCHES + name if reader.resolve(BRANCHES + name) else None
        upstream = upstream_of(name, settings) if local else None
        copies = (upstream, *(f"{REMOTES}{remote}/{name}" for remote in holders))
        remote = next((ref for ref in copies if ref and not ref.startswith(BRANCHES) and reader.resolve(ref)), None)
        if local or remote:
            return DefaultBranch(name, local, remote, is_guess)
    return None


def known_default_branch(reader: RefReader) -> DefaultBranch | None:
    """None also where it would only be a guess."""
    found = default_branch(reader)
    return None if found is None or found.is_guess else found


def remote_names(settings: Settings) -> list[str]:
    """The one that git would prefer comes first, and then the one that was added first."""
    keys = (key.removeprefix("remote.") for key in settings if key.startswith("remote."))
    names = [key.removesuffix(".url") for key in keys if key.endswith(".url")]
    preferred = last_value(settings, "checkout.defaultRemote")
    return sorted(names, key=lambda name: (name != preferred, name != "origin"))


def upstream_of(branch: str, settings: Mapping[str, list[str]]) -> str | None:
    if not (upstream := configured_upstream(branch, settings)):
        return None
    remote, merge = upstream
    if remote == ".":
        return merge if merge.startswith("refs/") else BRANCHES + merge
    return copy_of(remote, merge, settings)


def copy_of(remote: str, merge: str, settings: Mapping[str, list[str]]) -> str | None:
    """The ref that follows the remote's ref `merge` here, whether or not it exists."""
    for refspec in settings.get(f"remote.{remote}.fetch", []):
        source, _, destination = refspec.removeprefix("+").partition(":")
        prefix, star, suffix = source.partition("*")
        if destination and (merge.startswith(prefix) and merge.endswith(suffix) if star else merge == source):
            return destination.replace("*", merge[len(prefix) : len(merge) - len(suffix)])
    return None


def _candidates(reader: RefReader, settings: Settings, remotes: list[str]) -> Iterator[tuple[str, list[str], bool]]:
    """Each name with the remotes that may hold it. A further remote may be anybody's fork, so it counts for little."""
    yield from _remote_heads(reader, remotes[:1])
    is_bare = is_true(settings, "core.bare")
    if is_bare and (own := _own_head(reader)):
        yield own, remotes[:1], False
    for name in (last_value(settings, "init.defaultBranch"), "main", "master"):
        if name:
            yield name, remotes[:1], False
    yield from _remote_heads(reader, remotes[1:])
    if not is_bare and (own := _own_head(reader)):
        yield own, remotes[:1], True


def _remote_heads(reader: RefReader, remotes: list[str]) -> Iterator[tuple[str, list[str], bool]]:
    for remote in remotes:
        prefix = f"{REMOTES}{remote}/"
        if (target := reader.target(f"{prefix}HEAD")) and target.startswith(prefix):
            yield target.removeprefix(prefix), [remote], False


def _own_head(reader: RefReader) -> str | None:
    common_dir = reader.common_dir
    return reader.head(Checkout(common_dir, common_dir, common_dir))[0]
