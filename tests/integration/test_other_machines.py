"""The command on machines that are set up otherwise, as far as Linux can imitate them."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import pytest

from stead import DesktopNode
from tests.support.fixtures import STEAD
from tests.support.git import commit, git, make_repository
from tests.support.host_command import stead_host

NFS_LOCKS = """
import errno, fcntl, os, stat
def flock(file, how, flock=fcntl.flock):
    number = file if isinstance(file, int) else file.fileno()
    is_folder = stat.S_ISDIR(os.fstat(number).st_mode)  # the client locks a folder by itself
    if how & fcntl.LOCK_EX and not is_folder and fcntl.fcntl(number, fcntl.F_GETFL) & os.O_ACCMODE == os.O_RDONLY:
        raise OSError(errno.EBADF, os.strerror(errno.EBADF))
    flock(file, how)
fcntl.flock = flock
"""
NO_LOCKS = """
import errno, fcntl, os
def flock(file, how):
    raise OSError(errno.ENOLCK, os.strerror(errno.ENOLCK))
fcntl.flock = flock
"""
# Only Stead's own modules see Windows: Python and the libraries would look for parts of it that are not here.
WINDOWS = """
import builtins, sys, types
class Windows:
    platform = "win32"
    def __getattr__(self, name):
        return getattr(sys, name)
def load(name, globals=None, *rest, load=builtins.__import__, **more):
    if (globals or {}).get("__name__", "").startswith("stead"):
        lacking = ("fcntl", "termios", "tty", "pty", "pwd", "grp", "resource", "inotify_simple", "stead.hostnode")
        if name.startswith(lacking):
            raise ModuleNotFoundError(name)
        if name == "sys":
            return Windows()
        if name == "msvcrt":
            return types.SimpleNamespace(locking=lambda *_: None, LK_NBLCK=2, LK_UNLCK=0)
    return load(name, globals, *rest, **more)
builtins.__import__ = load
"""


@pytest.fixture
def imitating(tmp_path):
    def environment(program):
        (tmp_path / "site").mkdir()
        (tmp_path / "site" / "sitecustomize.py").write_text(program)
        return {"PYTHONPATH": str(tmp_path / "site")}

    return environment


def test_the_main_job_with_the_locking_rules_of_nfs(stead, repo, imitating):
    nfs = imitating(NFS_LOCKS)
    path = Path(stead("new", "task", cwd=repo, env=nfs).stdout.strip())
    for command in ("run task -- true", "rm task", "host stop", "restore task"):
        stead(*command.split(), env=nfs)
    assert (path / "README.md").exists()


def test_a_file_system_without_locks_is_named_with_the_way_out(stead, repo, imitating):
    no_locks = imitating(NO_LOCKS)
    for failed in (stead("new", "task", cwd=repo, env=no_locks, code=1), stead_host("serve", env=no_locks, code=1)):
        assert "refuses locks" in failed.stderr and "Try: export STEAD_HOME=" in failed.stderr
    assert "STEAD_HOME" in stead("broker", "init", env=no_locks, code=1).stderr


@pytest.mark.parametrize("encoding", ["latin-1", "cp1252", "ascii"])
@pytest.mark.long
def test_a_name_that_the_outputs_encoding_lacks_is_printed(stead, local_site, tmp_path, encoding):
    def printed(*arguments):
        done = subprocess.run([*STEAD, *arguments], env=os.environ | narrow, capture_output=True)
        assert done.returncode == 0, done.stderr
        return done.stdout

    narrow, folder = {"PYTHONIOENCODING": encoding}, tmp_path / "café 🚀"
    folder.mkdir()
    printed("project", "add", folder)
    assert printed("new", "go 🚀", "--repo", folder, "--in-place") == os.fsencode(f"{folder}\n")
    header, row = printed("task", "ls").decode(encoding).splitlines()
    assert row.startswith(r"go \U0001f680") and row.index("caf") == header.index("PROJECT")
    assert json.loads(printed("task", "ls", "--json"))[0]["name"] == "go 🚀"
    undo = stead("rm", "go 🚀", env=narrow).stderr.partition("To undo: stead ")[2].splitlines()[0]
    printed(*shlex.split(undo))
    assert [task["name"] for task in stead.json("task", "ls")] == ["go 🚀"]
    assert "U0001f680" in stead_host("unit", env=narrow | {"XDG_CONFIG_HOME": str(tmp_path / "🚀")}).stdout


def test_marks_stay_distinct_in_an_encoding_that_lacks_them(stead, local_site, repo):
    narrow = {"PYTHONIOENCODING": "ascii"}
    commit(stead.json("new", "t", cwd=repo)["path"], {"new": ""})
    assert " ^1 " in stead("ls", env=narrow).stdout
    draw = "from stead.desktopnode.apps.shared.output import *; prepare_screen(); sys.stderr.write('●▲✖🚀│')"
    assert (
        subprocess.run([sys.executable, "-c", draw], env=os.environ | narrow, capture_output=True).stderr == b"*!x??|"
    )


@pytest.mark.parametrize("closed", [">&-", "2>&-"])
def test_a_closed_stream_is_no_error(stead, local_site, repo, closed):
    stead("new", "t", cwd=repo)
    assert subprocess.run(["sh", "-c", f"{shlex.join(STEAD)} ls {closed}"], capture_output=True).returncode == 0


@pytest.fixture
def latin1(tmp_path):
    made = subprocess.run(["sh", "-c", "localedef -i en_US -f ISO-8859-1 ./latin1"], capture_output=True)
    if made.returncode:
        pytest.skip("it needs localedef and the sources of the locales")
    return {"LOCPATH": str(tmp_path), "LC_ALL": "latin1"}


def test_names_and_paths_are_the_same_under_a_latin_1_locale(stead, latin1, tmp_path):
    def printed(*arguments, cwd):
        done = subprocess.run([*STEAD, *arguments], env=os.environ | latin1, capture_output=True, cwd=cwd, input=b"")
        assert done.returncode == 0, done.stderr
        return done.stdout

    repo = make_repository(tmp_path / "café")
    path = printed("new", "naïve".encode("latin-1"), cwd=repo).decode().rstrip("\n")  # this starts the host
    assert git(path, "branch", "--show-current") == "naïve"
    assert [printed("ls", cwd=repo).count(name.encode("latin-1")) for name in ("café", "naïve")] == [4, 3]
    assert printed("run", ".", "--", "printf", b"%s", b"\xe9\xc3\xa9", cwd=path) == b"\xe9\xc3\xa9"
    assert stead("run", "naïve", "--", "sh", "-c", "echo 🚀 $PWD").stdout == f"🚀 {path}\n"


def test_doctor_passes_on_a_desktop_without_a_local_host(stead, remote_site, home):
    assert "nothing here needs one" in stead("doctor", env={"STEAD_AUTOSTART": "0"}).stdout
    with DesktopNode.open(home, local_host=False) as desk:
        assert [each for each in desk.housekeeping.doctor() if each.host == "local" and each.fix] == []


def test_doctor_fails_if_a_local_host_with_workspaces_is_away(stead, local_site, project):
    local_site.stop_host()
    assert "stead-host serve" in stead("doctor", env={"STEAD_AUTOSTART": "0"}, code=1).stdout


def test_a_desktop_imports_nothing_that_windows_lacks(stead, remote_site, repo, imitating):
    windows = imitating(WINDOWS)
    assert "Windows" in stead("new", "here", cwd=repo, env=windows, code=1).stderr
    stead("new", "task", "--host", "box", "--repo", repo, env=windows)
    assert stead("run", "task", "--", "echo", "hello", env=windows).stdout == "hello\n"
    for command in ("ls", "logs task", "rm task", "restore task", "doctor"):
        stead(*command.split(), env=windows)
    assert "doctor" in stead("--help", env=windows).stdout  # which loads every command


@pytest.mark.parametrize(
    "command",
    [
        f"logs task --offset {10**22}",
        f"logs task --offset -{10**22}",
        f"automation history a --limit {2**63}",
        f"conversation show c --before {2**63}",
        "wait task --timeout nan",
        "stop task --grace nan",
    ],
)
def test_a_number_that_no_option_can_use_is_wrong_usage(stead, command):
    assert "takes a number" in stead(*command.split(), code=2).stderr


def test_the_home_of_an_unknown_user_is_refused_in_any_path(stead, site, repo):
    nowhere = "~nosuchuser/x"
    assert "no user's home" in stead("project", "add", nowhere, "--host", site.host, code=1).stderr
    assert "no user's home" in stead("ls", env={"STEAD_HOME": nowhere}, code=1).stderr
    added = stead("project", "add", repo, "--worktrees", nowhere, "--host", site.host, code=1)
    assert "no user's home" in added.stderr and stead.json("project", "ls") == []
