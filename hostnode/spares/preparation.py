"""What a run of the prepare script depended on, and whether a run for another commit or caller would give the same."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path, PurePosixPath
from posixpath import dirname
from typing import NamedTuple, Protocol

import msgspec

from stead.hostnode.git.command import Lane, git
from stead.hostnode.spares.surroundings import digest_of_surroundings, digest_of_variables

# Installers and version managers look for these unasked, so each is an input wherever it lies.
_ALWAYS_INPUTS = (
    *(".npmrc", ".yarnrc", ".yarnrc.yml", ".pnpmfile.cjs", "pnpm-workspace.yaml", "bunfig.toml", "package.json"),
    *("uv.toml", "poetry.toml", "pip.conf", ".python-version", ".nvmrc", ".node-version", ".tool-versions"),
    *("mise.toml", ".mise.toml", "mise.local.toml", "rust-toolchain.toml", ".cargo/config.toml", "go.work"),
    ".gitmodules",
)


class Job(NamedTuple):
    """An approved prepare script, as it would run in one tree for the current caller."""

    text: str
    digest: str  # as approved
    inputs: list[str] | None  # None for everything
    command: Callable[[], list[str]]
    environment: Mapping[str, str]
    copied: Callable[[], list[str]]  # the files that a worktree gets from the main checkout


class Preparer(Protocol):
    settings_file: str

    def job(self, repository_id: str, tree: Path, place: Path | None = None) -> Job | None:
        """By the tree's settings. With `place`, as it would run there."""

    def setup_script(self, repository_id: str, tree: Path) -> str:
        """Its text by the tree's settings, approved or not, or nothing."""

    def is_own(self, repository_id: str, base: str, commit: str) -> bool:
        """Whether that is the project's own code, which approved scripts may run unasked."""


class Preparation(msgspec.Struct, frozen=True):
    commit: str
    tree: str
    script_digest: str
    inputs: list[str] | None
    surroundings: str
    # The rest is known once the script has ended.
    variables: list[str] = []
    variables_digest: str = ""
    read: list[str] = []  # the tracked files that it read, though they are not among the inputs
    listed: list[str] = []  # the tracked folders that it listed
    asked_git: bool = False  # so it may have seen which commit this is
    outputs: list[str] = []  # the topmost of what it made
    leaves_untracked: bool = False

    @classmethod
    def begin(cls, job: Job, tree: Path, commit: str) -> "Preparation":
        return cls(commit, str(tree), job.digest, job.inputs, digest_of_surroundings(job.text, job.environment, tree))

    def is_for(self, job: Job | None) -> bool:
        """The job must be for this one's tree."""
        if job is None or (job.digest, job.inputs) != (self.script_digest, self.inputs):
            return False
        tree = Path(self.tree)
        return self.surroundings == digest_of_surroundings(job.text, job.environment, tree) and (
            not self.variables or self.variables_digest == digest_of_variables(self.variables, job.environment, tree)
        )

    def holds_at(self, commit: str, common_dir: Path) -> bool:
        if commit == self.commit:
            return True
        if self.asked_git or changes(common_dir, self.commit, commit, pathspecs(self.inputs)):
            return False
        changed = changes(common_dir, self.commit, commit)
        added, deleted = ([path for path in changed if changed[path] == status] for status in "AD")
        return not (
            changed.keys() & set(self.read)
            or self.would_read_any(added)
            or self._would_list_otherwise(commit, common_dir)
            or overlap(added, self.outputs)
            or self._strands_output(deleted, commit, common_dir)
        )

    def would_read_any(self, added: Iterable[str]) -> bool:
        """A script that read `src/a.ts` would read `src/new/b.ts`."""
        kinds = {(path.parent, path.suffix) for path in map(PurePosixPath, self.read)}
        return any(
            (folder, path.suffix) in kinds
            for path in map(PurePosixPath, added)
            for folder in path.parents[:-1] or path.parents
        )

    def _would_list_otherwise(self, commit: str, common_dir: Path) -> bool:
        """As when an editable install looks for the packages that there are."""
        if not (listed := set(self.listed)):
            return False
        changed = changes(common_dir, self.commit, commit, with_folders=True)
        return any(status != "M" and (dirname(path) or ".") in listed for path, status in changed.items())

    def _strands_output(self, deleted: Iterable[str], commit: str, common_dir: Path) -> bool:
        """Whether an output lies in a folder that the commit no longer has."""
        holders = {PurePosixPath(output).parent for output in self.outputs}
        doubted = holders & {folder for path in deleted for folder in PurePosixPath(path).parents[:-1]}
        return any(git(common_dir, "cat-file", "-e", f"{commit}:{folder}", ok_codes=None).code for folder in doubted)


def has_edited_input(preparation: Preparation, worktree: Path) -> bool:
    """Whether something has since changed a tracked file, or put an input there that the script did not make."""
    if git(worktree, "ls-files", "--modified", lane=Lane.SLOW).stdout:
        return True
    others = git(worktree, "ls-files", "-z", "--others", "--directory", lane=Lane.SLOW).fields
    if not (new := {path.rstrip("/") for path in others} - set(preparation.outputs)):
        return False
    files = git(worktree, "ls-files", "-z", "--others", "--", *(f":(literal){path}" for path in new), lane=Lane.SLOW)
    return any(preparation.inputs is None or _is_input(path, preparation.inputs) for path in files.fields)


def is_outdated_by(preparation: Preparation, paths: Sequence[str]) -> bool:
    """Whether the script might give another result once these files are written or removed."""
    return bool(paths) and bool(
        preparation.asked_git
        or preparation.inputs is None
        or any(_is_input(path, preparation.inputs) for path in paths)
        or preparation.would_read_any(paths)
        or not set(preparation.listed).isdisjoint(str(each) for path in paths for each in PurePosixPath(path).parents)
        or overlap(paths, preparation.outputs)
    )


def copied_input(job: Job, outputs: Sequence[str] = ()) -> str | None:
    """A copied file that the script would find in a worktree and care about. A spare never has one."""
    if not (copied := job.copied()):
        return None
    if job.inputs is None:
        return copied[0]
    return next((path for path in copied if _is_input(path, job.inputs)), None) or overlap(copied, outputs)


def pathspecs(inputs: Sequence[str] | None) -> list[str]:
    if inputs is None or "." in inputs:
        return []
    return [f":(glob){pattern}{below}" for pattern in _with_usual(inputs) for below in ("", "/**")]


def changes(
    common_dir: Path, old: str, new: str, within: Sequence[str] = (), *, with_folders: bool = False
) -> dict[str, str]:
    """Git's status letter for each path."""
    depth = "-t" if with_folders else "-r"
    fields = git(common_dir, "diff-tree", depth, "-z", "--no-renames", "--name-status", old, new, "--", *within).fields
    return dict(zip(fields[1::2], fields[::2], strict=True))


def overlap(files: Iterable[str], outputs: Sequence[str]) -> str | None:
    """The first file that lies at, in or above an output."""
    made = set(map(PurePosixPath, outputs))
    above = {folder for output in made for folder in output.parents}
    paths = map(PurePosixPath, files)
    return next((str(path) for path in paths if path in above or made & {path, *path.parents}), None)


def _with_usual(inputs: Sequence[str]) -> list[str]:
    return [*inputs, *(f"**/{name}" for name in _ALWAYS_INPUTS)]


def _is_input(path: str, inputs: Sequence[str]) -> bool:
    """Takes in more than git would, since a star here also matches a slash. That only costs a spare."""
    return "." in inputs or any(
        fnmatchcase(path, form + below)
        for pattern in _with_usual(inputs)
        for form in {pattern, pattern.replace("**/", "")}
        for below in ("", "/*")
    )
