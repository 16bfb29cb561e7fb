"""Runs the prepare script in a spare, and finds out what it read and made."""

import os
import signal
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from stead.hostnode.callers.acting import callers_umask
from stead.hostnode.git.checkout import git_file_for
from stead.hostnode.git.command import Lane, ends_within, lower_priority
from stead.hostnode.runtime.cancellation import POLL_S, raise_if_cancelled
from stead.hostnode.spares.preparation import Job, Preparation, copied_input, pathspecs
from stead.hostnode.spares.reads import Reads
from stead.hostnode.spares.spare import TREE, Spare
from stead.hostnode.spares.surroundings import digest_of_surroundings, digest_of_variables, variables_named

# Waits for its priority to be lowered. The host holds the other end of its input, so it does not outlive the host.
_TETHERED = 'read _ || exit; exec 3<&0 </dev/null; (read _ <&3; kill -KILL 0) & exec "$@" 3<&-'
_NICENESS = 10  # at the lowest, an install would all but stand still beside working agents
_MAX_LOG_BYTES = 50 * 10**6


def obstacle_to(job: Job, spare: Spare) -> str:
    """Why the script would not find in a spare what it finds in a worktree."""
    if (spare.tree / ".gitmodules").exists():
        return "a spare has no submodules"
    if not (copied := copied_input(job)):
        return ""
    why = "is an input" if job.inputs is not None else "counts as an input while [prepare] names no inputs"
    return f"the copied file {copied} {why}, and a spare has no copied files"


def run_in(spare: Spare, job: Job, log_file: Path, limit_s: float, settings_file: str) -> str:
    """Completes the spare's preparation, and returns what went wrong, to follow the word `it`."""
    begun = spare.description.preparation
    assert begun
    tracked = spare.git("ls-files", "-z").fields
    (spare.tree / ".git").write_bytes(git_file_for(spare.admin_dir))
    (spare.admin_dir / "reftable").mkdir(exist_ok=True)  # where git keeps HEAD in a repository of that format
    spare.git("update-ref", "--no-deref", "HEAD", spare.description.commit)
    (head := spare.admin_dir / "HEAD").write_bytes(head.read_bytes())
    reads = Reads(spare.tree, tracked, spare.folder / "probe")
    trouble = _run(job, spare.tree, log_file, limit_s)
    asked_git = reads.includes(head)
    read, listed = reads.files() - {settings_file}, reads.folders()
    declared = set(spare.git("ls-files", "-z", "--", *pathspecs(job.inputs)).fields)
    variables = variables_named(job.text, (spare.tree / path for path in read))
    outputs = [path.rstrip("/") for path in _list(spare, "--others", "--directory")]
    preparation = replace(
        begun,
        surroundings=digest_of_surroundings(job.text, job.environment, spare.tree),
        variables=variables,
        variables_digest=digest_of_variables(variables, job.environment, spare.tree),
        read=[] if asked_git else sorted(read - declared),
        listed=[] if asked_git else listed,
        asked_git=asked_git,
        outputs=outputs,
        leaves_untracked=bool(_list(spare, "--others", "--exclude-standard", "--directory", "--no-empty-directory")),
    )
    spare.description = replace(spare.description, preparation=preparation)
    return trouble or _flaw(spare, job, preparation, read | declared)


def _flaw(spare: Spare, job: Job, preparation: Preparation, inputs: set[str]) -> str:
    staged = spare.git("diff-index", "--cached", "--name-only", "-z", preparation.commit, "--").fields
    if changed := staged or _list(spare, "--modified"):
        return f"changed the tracked file {changed[0]}"
    if spare.description.uses_filters and (filtered := inputs & set(spare.filtered_files())):
        return f"needs {min(filtered)}, which passes through a filter that does not run in a spare"
    if copied := copied_input(job, preparation.outputs):
        return f"writes where the copied file {copied} goes"
    spare.refresh_index(Lane.BACKGROUND)
    (spare.tree / ".git").unlink(missing_ok=True)
    return ""


def _list(spare: Spare, *options: str) -> list[str]:
    return spare.git("ls-files", "-z", *options, lane=Lane.BACKGROUND).fields


def _run(job: Job, tree: Path, log_file: Path, limit_s: float) -> str:
    deadline = time.monotonic() + limit_s
    with (
        open(log_file, "wb", opener=lambda path, flags: os.open(path, flags, 0o600)) as log,
        subprocess.Popen(
            ["/bin/sh", "-c", _TETHERED, "sh", *job.command()],
            bufsize=0,
            cwd=tree,
            env=job.environment,
            stdin=subprocess.PIPE,
            stdout=log,
            stderr=log,
            umask=callers_umask(),
            start_new_session=True,
        ) as process,
    ):
        try:
            assert process.stdin
            lower_priority(process.pid, _NICENESS)
            process.stdin.write(b"\n")
            while not ends_within(process, POLL_S):
                raise_if_cancelled()
                if time.monotonic() > deadline:
                    return f"was stopped after {limit_s / 60:g} min"
                if os.fstat(log.fileno()).st_size > _MAX_LOG_BYTES:
                    return f"was stopped after printing {_MAX_LOG_BYTES // 10**6} MB"
        finally:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)
            _end_daemons(tree)
    return f"failed with exit code {process.returncode}" if process.returncode else ""


def end_daemons_left_in(folder: Path) -> None:
    """Those of scripts that a killed host was running in these spares. Only during its script has a spare a `.git`."""
    for tree in folder.glob(f"*/{TREE}"):
        if not tree.is_symlink() and os.path.exists(tree / ".git"):
            _end_daemons(tree)


def _end_daemons(tree: Path) -> None:
    """One that left the script's session would write on in the spare, and no delete of its worktree would end it."""
    import psutil

    for process in psutil.process_iter():
        with suppress(psutil.Error, OSError):
            if process.environ().get("STEAD_WORKSPACE_PATH") == str(tree):
                process.kill()
