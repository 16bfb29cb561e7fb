"""The one place that starts git: capped, with no prompts, a cleaned environment and no upward search."""

import errno
import fcntl
import math
import os
import re
import resource
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from enum import Enum, auto
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from stead.hostnode.callers.acting import callers_environment, callers_umask, current_caller
from stead.hostnode.callers.shares import start_with
from stead.hostnode.git import filters, hookless
from stead.hostnode.git.checkout import is_linked_admin_dir
from stead.hostnode.git.locks import Locks, clear_after_kill, noted
from stead.hostnode.git.profiles import ASKING, ORDINARY, Profile
from stead.hostnode.runtime.cancellation import POLL_S, raise_if_cancelled
from stead.messages.errors import DiskFull, GitFailed, SteadError, TimedOut, Unsupported


class Lane(Enum):
    """Each has its own cap, so that slow work never holds up quick work."""

    QUICK = auto()
    OBSERVE = auto()  # takes no lock and never rewrites the index
    SLOW = auto()  # checkouts
    EXTERNAL = auto()  # fetches and hooks, which take as long as a network or a script does
    BACKGROUND = auto()  # at low priority


# A running git costs the host about five descriptors, each core allows four gits, and macOS allows 256 descriptors.
_CORES = min(os.cpu_count() or 1, max(256, resource.getrlimit(resource.RLIMIT_NOFILE)[0]) // 64)
_CAPS = {
    Lane.QUICK: threading.Semaphore(max(4, _CORES)),
    Lane.OBSERVE: threading.Semaphore(max(3, min(8, _CORES))),
    Lane.SLOW: threading.Semaphore(max(4, _CORES)),
    Lane.EXTERNAL: threading.Semaphore(max(8, _CORES)),
    Lane.BACKGROUND: threading.Semaphore(2),
}

# These point git at a repository or an index, or change what its commands mean and print. They were for another git.
_WITHHELD = re.compile(
    r"STEAD_NATS_URL|GIT_(ALTERNATE_OBJECT_DIRECTORIES|ATTR_SOURCE|CEILING_DIRECTORIES|COMMON_DIR|CONFIG"
    r"|CONFIG_PARAMETERS|CURL_VERBOSE|DIFF_.*|DIR|EXTERNAL_DIFF.*|FLUSH|GRAFT_FILE|IMPLICIT_WORK_TREE|INDEX_FILE"
    r"|INDEX_VERSION|INTERNAL_.*|NAMESPACE|NO_LAZY_FETCH|NO_REPLACE_OBJECTS|OBJECT_DIRECTORY|OPTIONAL_LOCKS|.*_PATHSPECS"
    r"|PREFIX|PROTOCOL|QUARANTINE_PATH|REDIRECT_.*|REF_PARANOIA|REFERENCE_BACKEND|REFLOG_ACTION|REPLACE_REF_BASE"
    r"|SHALLOW_FILE|TEST_.*|TRACE.*|WORK_TREE)"
)
_FINDS_SETTINGS = ("GIT_ATTR_NOSYSTEM", "GIT_CONFIG_", "HOME", "PATH", "XDG_CONFIG_HOME")
_NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "GIT_EDITOR": "false",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "LANGUAGE": "en",
}
# A file system monitor would be a daemon started on the user's behalf, and may lag behind the disk.
_OBSERVING = ("--no-optional-locks", "-c", "diff.autoRefreshIndex=false", "-c", "core.fsmonitor=false")
# These say which hooks and filters there are. They run none, and must go on telling the truth.
_TELLING = ("config", "hook", "version")
# Git gives no reason when it fails to write its settings, an index or a reftable.
_FAILED_WRITE = re.compile(
    r"(?:failed to|unable to|could not|couldn't|cannot) write(?:[^/\n]*[ '](?P<file>/.*))?|I/O error"
)
_FULL_BELOW_BYTES = 2**20
_LOWEST_PRIORITY = 19
_LAST_WORDS_CHARS = 2000
_GRACE_S = 5.0
_CHILDREN_GRACE_S = 0.5
# These commands end by themselves unless they hang, and cancelled work needs them to take back what it began.
_UNCANCELLED_FOR_S = {Lane.QUICK: 2.0, Lane.SLOW: 2.0}


class GitResult(NamedTuple):
    code: int
    stdout: bytes
    stderr: bytes

    @property
    def text(self) -> str:
        return os.fsdecode(self.stdout).removesuffix("\n")

    @property
    def fields(self) -> list[str]:
        """The output of a command that was given `-z`."""
        return os.fsdecode(self.stdout).split("\0")[:-1]

    @property
    def last_words(self) -> str:
        """Of a hook, on either output."""
        return (self.stdout + self.stderr).decode(errors="replace").strip()[-_LAST_WORDS_CHARS:]


def git(
    root: Path,
    *args: str | Path,
    profile: Profile = ORDINARY,
    lane: Lane = Lane.QUICK,
    stdin: bytes | Path | int = b"",  # the content, a file, or a descriptor
    output: Path | None = None,
    env: Mapping[str, str] | None = None,
    ok_codes: Sequence[int] | None = (0,),
    timeout_s: float | None = None,
    pass_fds: Sequence[int] = (),
    locks: Locks | None = None,
) -> GitResult:
    """Runs git in exactly `root`, a checkout's top folder or an admin folder. With `ok_codes` None, any code will do.

    Users' text belongs after `--` or `--end-of-options`, or on standard input. `locks` are the shared lock files
    that it may take, so that they can be cleared if it dies with the host. If this thread's work is cancelled, git
    is ended with its children. With `output`, what it prints goes to that file and not into the result.
    """
    environment = _with_additions(_clean_environment(), {**_confined_to(root), **profile.environment, **(env or {})})
    if environment.get("GIT_DIR", ".") == "." and is_linked_admin_dir(root):
        environment["GIT_DIR"] = str(root)  # where refs are stored elsewhere, git finds a worktree's by this name
    options = [*(_OBSERVING if lane is Lane.OBSERVE else ()), *profile.options_in(root)]
    command = [_executable(environment.get("PATH", "")), "-C", root, *options, *args]

    def ask(*words: str) -> str:
        return git(root, *words, profile=profile._replace(runs_hooks=True), env=env, ok_codes=None).text

    only_tells = _subcommand(args) in _TELLING
    if not profile.runs_hooks or (hookless.is_imposed() and not only_tells):
        command[1:1] = hookless.options(str(command[0]), ask)
        environment |= hookless.ENVIRONMENT
    if not only_tells and (folder := filters.safe_folder(root, environment.get("GIT_DIR", ""))):
        moved = settings_environment(filters.moved_settings(ask))
        environment = _with_additions(environment, moved | {filters.FOLDER_VARIABLE: str(folder)})
    timeout_s = timeout_s or profile.timeout_s
    uncancelled_for_s = _UNCANCELLED_FOR_S.get(lane, 0.0) if profile.is_cancellable else math.inf
    with (
        _turn_in(lane, uncancelled_for_s),
        noted(locks) as note,
        _scratch_file(stdin)
        if isinstance(stdin, bytes)
        else open(stdin, "rb", closefd=isinstance(stdin, Path)) as source,
        open(output, "wb") if output else _scratch_file() as stdout,
        _scratch_file() as stderr,
    ):
        process = start_with(
            current_caller().share,
            command,
            stdin=source,
            stdout=stdout,
            stderr=stderr,
            env=environment,
            pass_fds=(*pass_fds, *note),
            umask=callers_umask(),
            start_new_session=True,  # without a terminal, ssh cannot ask for a password either
        )
        try:
            if lane is Lane.BACKGROUND:
                lower_priority(process.pid)
            if not _wait(partial(ends_within, process), uncancelled_for_s, timeout_s):
                raise TimedOut(
                    f"git {_subcommand(args)} did not finish in {timeout_s:g} s. {profile.if_timed_out}".strip()
                )
        finally:
            if process.returncode is None:
                _end(process)
            if process.returncode == -signal.SIGKILL:
                clear_after_kill(locks, note)
        result = GitResult(process.returncode, b"" if output else _written_to(stdout), _written_to(stderr))
    if ok_codes is not None and result.code not in ok_codes:
        raise failure(args, result, root)
    return result


ask_git = partial(git, profile=ASKING)


def nul_ended(records: Iterable[str]) -> bytes:
    """The input of a command that was given `-z`."""
    return os.fsencode("".join(f"{record}\0" for record in records))


def settings_variables() -> dict[str, str]:
    """The caller's variables that decide which git runs, and which settings it finds."""
    environment = callers_environment()
    return {name: environment[name] for name in environment if name.startswith(_FINDS_SETTINGS)}


def helper_environment() -> dict[str, str]:
    """For a process of the host's own Python that runs git."""
    own = {name: value for name, value in os.environ.items() if not name.startswith(("GIT_", *_FINDS_SETTINGS))}
    return own | settings_variables() | {"PYTHONUTF8": str(sys.flags.utf8_mode)}


def failure(args: Sequence[str | Path], result: GitResult, root: Path | None = None) -> SteadError:
    words = (result.stderr.strip() or result.stdout.strip()).decode(errors="replace") or f"exit code {result.code}"
    message = f"git {_subcommand(args)} failed: {words}"
    if "No space left on device" in words or "Disk quota exceeded" in words:
        return DiskFull(message)
    if failed_write := _FAILED_WRITE.search(words):
        place = Path(failed_write["file"]) if failed_write["file"] else root
        if place and _is_on_full_disk(place):
            return DiskFull(f"{message}\nThe disk is full.")
    return GitFailed(message)


def _is_on_full_disk(path: Path) -> bool:
    for place in (path, *path.parents):  # git has removed what it could not finish
        with suppress(OSError):
            return shutil.disk_usage(place).free < _FULL_BELOW_BYTES
    return False


def settings_environment(settings: Mapping[str, str]) -> dict[str, str]:
    """Unlike `-c`, this takes a key that holds an equals sign, and keeps values out of the process list."""
    environment = {"GIT_CONFIG_COUNT": str(len(settings))}
    for number, (key, value) in enumerate(settings.items()):
        environment |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    return environment


def _scratch_file(content: bytes = b"") -> IO[bytes]:
    """Not a pipe: a daemon that a hook or ssh leaves behind would hold that open, and die if it were closed."""
    file = open(os.memfd_create("git"), "w+b") if hasattr(os, "memfd_create") else tempfile.TemporaryFile()  # noqa: SIM115
    file.write(content)
    file.seek(0)
    fcntl.fcntl(file, fcntl.F_SETFL, os.O_APPEND)
    return file


def _written_to(file: IO[bytes]) -> bytes:
    file.seek(0)
    return file.read()


@contextmanager
def _turn_in(lane: Lane, uncancelled_for_s: float) -> Iterator[None]:
    """Others' commands that hang may fill the lane."""
    _wait(lambda wait_s: _CAPS[lane].acquire(timeout=wait_s), uncancelled_for_s)
    try:
        yield
    finally:
        _CAPS[lane].release()


def _wait(happens_within: Callable[[float], bool], uncancelled_for_s: float, timeout_s: float | None = None) -> bool:
    began = time.monotonic()
    while not happens_within(POLL_S):
        waited_s = time.monotonic() - began
        if waited_s > uncancelled_for_s:
            raise_if_cancelled()
        if waited_s > (timeout_s or math.inf):
            return False
    return True


def ends_within(process: subprocess.Popen[bytes], timeout_s: float) -> bool:
    if hasattr(os, "pidfd_open"):
        # Given a time limit, `Popen.wait` sleeps between looks, which would double the time of a quick command.
        with suppress(OSError), open(os.pidfd_open(process.pid), "rb", buffering=0) as handle:
            poll = select.poll()
            poll.register(handle, select.POLLIN)
            poll.poll(timeout_s * 1000)
            timeout_s = 0
    elif sys.platform == "darwin" and process.returncode is None:
        with suppress(OSError), closing(select.kqueue()) as queue:
            change = select.kevent(process.pid, select.KQ_FILTER_PROC, select.KQ_EV_ADD, select.KQ_NOTE_EXIT)
            events = queue.control([change], 1, timeout_s)
            if not events:
                return False
            # ESRCH: it was already exiting. Either news comes a moment before it can be reaped.
            if not events[0].flags & select.KQ_EV_ERROR or events[0].data == errno.ESRCH:
                process.wait()
    try:
        process.wait(timeout_s)
    except subprocess.TimeoutExpired:
        return False
    return True


def lower_priority(pid: int, niceness: int = _LOWEST_PRIORITY) -> None:
    with suppress(OSError):
        os.setpriority(os.PRIO_PGRP, pid, niceness)
        # Linux shares time between sessions first, and a nice value counts only within one.
        Path(f"/proc/{pid}/autogroup").write_text(str(niceness))


def _end(process: subprocess.Popen[bytes]) -> None:
    """TERM comes first, so that git removes its lock files."""
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGTERM)
        if ends_within(process, _GRACE_S):
            deadline = time.monotonic() + _CHILDREN_GRACE_S
            while time.monotonic() < deadline:
                os.killpg(process.pid, 0)  # raises once the last child has gone
                time.sleep(POLL_S / 10)
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


def _clean_environment() -> dict[str, str]:
    return {name: value for name, value in callers_environment().items() if not _WITHHELD.fullmatch(name)} | _NO_PROMPTS


def _with_additions(environment: dict[str, str], additions: dict[str, str]) -> dict[str, str]:
    """Settings in both are numbered on, so that those of the caller stay."""
    theirs = environment.get("GIT_CONFIG_COUNT", "")
    if not (theirs.isdecimal() and "GIT_CONFIG_COUNT" in additions):
        return environment | additions
    for name, value in additions.items():
        stem, _, number = name.rpartition("_")
        is_setting = stem in ("GIT_CONFIG_KEY", "GIT_CONFIG_VALUE")
        environment[f"{stem}_{int(theirs) + int(number)}" if is_setting else name] = value
    return environment | {"GIT_CONFIG_COUNT": str(int(theirs) + int(additions["GIT_CONFIG_COUNT"]))}


def _confined_to(root: Path) -> dict[str, str]:
    # A ceiling keeps git's own checks, such as safe.directory, but its list cannot hold a path with a colon.
    if os.pathsep not in str(root.parent):
        return {"GIT_CEILING_DIRECTORIES": str(root.parent)}
    return {"GIT_DIR": "." if (root / "HEAD").is_file() and not os.path.lexists(root / ".git") else ".git"}


def _executable(search_path: str) -> str:
    """Looked up each time, since git may be upgraded or removed. An app's or cron's PATH may have none."""
    for path in (search_path, os.environ.get("PATH", ""), os.defpath):
        if found := shutil.which("git", path=os.pathsep.join(filter(os.path.isabs, path.split(os.pathsep)))):
            return found
    raise Unsupported("git is not installed on this host, or is not on its PATH.")


def _subcommand(args: Sequence[str | Path]) -> str:
    return next((word for word in map(str, args) if not word.startswith("-") and "=" not in word), "")
