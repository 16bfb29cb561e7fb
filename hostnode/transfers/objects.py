"""Git objects between two repositories: what one lacks, a pack of that, and taking the pack in once git has checked it.

`env` has any variables that give git other object folders than its own.
"""

import os
import tempfile
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from stead.actors.state.home import flush_folder
from stead.hostnode.git.command import GitResult, Lane, git
from stead.hostnode.git.profiles import PLUMBING
from stead.hostnode.git.sent_copies import SENT
from stead.hostnode.machine.disk import list_folder, remove_tree
from stead.hostnode.objects import shallow
from stead.hostnode.objects.plumbing import look_up
from stead.hostnode.objects.store import is_partial, writing
from stead.messages.errors import BadMessage, GitFailed, NotReady, TooLarge, UnknownRef, Unsupported
from stead.messages.hints import pasteable
from stead.messages.starting import MAX_COMMITS
from stead.messages.transfers import Lack, Sample

Environment = Mapping[str, str] | None

_TRANSFERRING = PLUMBING._replace(is_cancellable=True)
_QUARANTINE = "tmp_objdir-stead-"  # `git gc` clears away a folder of this name that a kill has left
_UNPACK_BELOW_OBJECTS, _UNPACK_BELOW_BYTES = 100, 1 << 20
_RECENT_COMMITS = 256
_SAMPLED_COMMITS = 8192
_SAMPLED_REFS = 500
# What old tools wrote into histories that are still in use. None of it can put a file in a wrong place.
_HARMLESS_FAULTS = (
    "badDate badDateOverflow badEmail badFilemode badName badTagName badTimezone extraHeaderEntry missingAuthor "
    "missingEmail missingNameBeforeEmail missingSpaceBeforeDate missingSpaceBeforeEmail missingTaggerEntry "
    "multipleAuthors nulInCommit zeroPaddedDate zeroPaddedFilemode"
)
_STRICT = "--strict=" + ",".join(f"{fault}=ignore" for fault in _HARMLESS_FAULTS.split())


def run(git_dir: Path, *args: str | Path, lines: Iterable[str] = (), **options: Any) -> GitResult:
    """Plumbing that may take as long as a repository is large."""
    options.setdefault("stdin", os.fsencode("".join(f"{line}\n" for line in lines)))
    return git(git_dir, *args, profile=_TRANSFERRING, lane=Lane.EXTERNAL, **options)


def object_format(git_dir: Path) -> str:
    return run(git_dir, "rev-parse", "--show-object-format").text


def sample_history(git_dir: Path, tips: Sequence[str], env: Environment = None) -> Sample:
    """Commits by which a receiver can tell how much it has, even if its own branches have gone further."""
    found = look_up(git_dir, tips, env)
    if lost := [tip for tip in tips if tip not in found]:
        raise UnknownRef(f"{git_dir} has no commit {lost[0]} to send.", hint="")
    history = run(git_dir, "rev-list", f"--max-count={_SAMPLED_COMMITS}", "--stdin", lines=tips, env=env).text.split()
    commits = [*history[:_RECENT_COMMITS], *history[_RECENT_COMMITS::16], *(_newest_tips(git_dir, env) if tips else ())]
    return Sample(object_format(git_dir), list(dict.fromkeys(commits)))


def find_lack(git_dir: Path, tips: Sequence[str], sample: Sample) -> Lack:
    if sample.object_format != (own := object_format(git_dir)):
        raise Unsupported(f"{git_dir} names its objects by {own}, and the other repository by {sample.object_format}.")
    offered = sample.commits
    found = look_up(git_dir, [*tips, *offered])
    whole = {oid for oid in (*tips, *offered) if oid in found}
    if whole and not _are_whole(git_dir, whole):  # as after a fetch that was cut short
        whole = {tip for tip in tips if tip in found and _are_whole(git_dir, [tip])}
    lacking = [tip for tip in tips if tip not in whole]
    known = [oid for oid in (*tips, *offered) if oid in whole and found[oid].type == "commit"]
    known += _newest_tips(git_dir) if lacking else []
    ends = shallow.commits(git_dir)[:MAX_COMMITS]
    return Lack(lacking, list(dict.fromkeys(known))[:MAX_COMMITS], ends, is_partial(git_dir))


def revisions(git_dir: Path, tips: Iterable[str], lack: Lack, env: Environment = None) -> list[str]:
    return [*tips, *(f"^{oid}" for oid in look_up(git_dir, lack.known, env))]


def write_pack(git_dir: Path, lack: Lack, file: Path, env: Environment = None) -> list[str]:
    """Returns the commits at which this repository's history ends, for `take_pack`.

    Stored deltas go as they are. One thread looks for new ones, so that the same pack comes out again and resumes.
    """
    ends = shallow.commits(git_dir)
    if len(ends) > MAX_COMMITS:
        raise TooLarge(f"This shallow clone ends at over {MAX_COMMITS} commits.", hint="git fetch --unshallow")
    lines = [f"--shallow {oid}" for oid in look_up(git_dir, lack.shallow, env)]
    options = ["--revs", "--stdout", "--quiet", "--delta-base-offset", "--threads=1"]
    options += ["--thin"] if lack.known and not lack.is_partial else []
    options += ["--shallow"] if lack.shallow else []
    try:
        lines += revisions(git_dir, lack.tips, lack, env)
        run(git_dir, "pack-objects", *options, lines=lines, env=env, output=file)
    except BaseException as error:
        file.unlink(missing_ok=True)
        if isinstance(error, GitFailed) and is_partial(git_dir):
            raise NotReady(
                f"{git_dir} is a partial clone, and lacks files of the history that must be sent. Fetch them first.",
                hint=pasteable("git -C", git_dir, "fetch") + " --refetch --no-filter",
            ) from error
        raise
    return ends


def take_pack(
    git_dir: Path,
    pack: Path | int,
    tips: Collection[str],
    ends: Collection[str] = (),
    *,
    into: Path | None = None,
    is_new: bool = False,
) -> None:
    """Into the repository, or the object folder `into`. Nothing arrives unless all is sound and the tips are whole."""
    folder = into or git_dir / "objects"
    (folder / "pack").mkdir(parents=True, exist_ok=True)
    for left in folder.glob(f"{_QUARANTINE}*") if is_new else ():
        remove_tree(left)
    with tempfile.TemporaryDirectory(prefix=_QUARANTINE, dir=folder) as name:
        (quarantine := Path(name)).joinpath("pack").mkdir()
        apart = writing(quarantine, folder, git_dir / "objects")
        unknown_ends = set(ends).difference(look_up(git_dir, ends, apart))
        assuming = apart | shallow.assuming(git_dir, unknown_ends, quarantine)
        try:
            # `--strict` also wants every object that the pack refers to, which a partial clone need not have.
            checks = "--fsck-objects" if is_partial(git_dir) else _STRICT
            run(git_dir, "index-pack", "--stdin", "--fix-thin", checks, stdin=pack, env=assuming)
        except GitFailed as error:
            raise BadMessage(f"Git refused the commits that were sent. {error.message}", hint="git fsck") from error
        # In a repository that was empty, `--strict` has followed every link.
        is_whole = look_up(git_dir, tips, apart).keys() >= set(tips) if is_new else _are_whole(git_dir, tips, assuming)
        if not is_whole:
            raise BadMessage("The commits that were sent are not whole.", hint="git fsck")
        cut = shallow.cut_off(git_dir, unknown_ends, apart)
        if cut and not (is_new or shallow.commits(git_dir)):
            raise NotReady(
                f"The commits come from a shallow clone, which lacks history that {git_dir} needs for them.",
                hint="git fetch --unshallow",
            )
        shallow.add(git_dir, cut)
        packs = [*quarantine.glob("pack/*.pack")]
        if not (into or is_new) and all(map(_is_small, packs)):
            _unpack(git_dir, packs)
            return
        # Git sees a pack once its index is there.
        for found in sorted(list_folder(quarantine / "pack"), key=lambda found: found.name.endswith(".idx")):
            os.replace(found, folder / "pack" / found.name)
        flush_folder(folder / "pack")


def _is_small(pack: Path) -> bool:
    with open(pack, "rb") as file:
        count = int.from_bytes(file.read(12)[8:])
    return count < _UNPACK_BELOW_OBJECTS and pack.stat().st_size < _UNPACK_BELOW_BYTES


def _unpack(git_dir: Path, packs: Iterable[Path]) -> None:
    """As a fetch does. A pack for each transfer would slow every git, and 50 of them have it repack the repository."""
    for pack in packs:
        run(git_dir, "-c", "core.fsync=loose-object", "unpack-objects", "-q", stdin=pack)
        listing = run(git_dir, "show-index", stdin=pack.with_suffix(".idx")).text.splitlines()
        for prefix in {line.split()[1][:2] for line in listing}:
            flush_folder(git_dir / "objects" / prefix)
    flush_folder(git_dir / "objects")


def _are_whole(git_dir: Path, tips: Collection[str], env: Environment = None) -> bool:
    promised = ("--missing=allow-promisor",) if is_partial(git_dir) else ()
    # A worktree that is being added has no HEAD yet, which git would fail on.
    asked = ("rev-list", "--objects", "--quiet", *promised, "--stdin", "--single-worktree", "--not", "--all")
    return not tips or run(git_dir, *asked, lines=tips, env=env, ok_codes=None).code == 0


def _newest_tips(git_dir: Path, env: Environment = None) -> list[str]:
    asked = ("for-each-ref", "--sort=-committerdate", f"--count={_SAMPLED_REFS}", "--format=%(objectname)")
    return run(git_dir, *asked, "refs/heads", "refs/remotes", "refs/stead", f"{SENT}*", env=env).text.split()
