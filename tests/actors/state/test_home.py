import os
import stat
from pathlib import Path

import pytest

from stead.actors.state import network
from stead.actors.state.home import state_home
from stead.messages.errors import DiskError, InvalidInput


def mode(path):
    return stat.S_IMODE(path.stat().st_mode)


def open_folder(path, *names, bits=0o755):
    path.mkdir(exist_ok=True)
    path.chmod(bits)
    for name in names:
        (path / name).touch()
    return path


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("new", []),
        ("used", ["desktop.db", "desktop.db-wal", "host.toml"]),
        ("newer", ["claims", "repositories", "settings.toml"]),
        (".stead", ["notes"]),
    ],
)
def test_a_state_folder_that_others_can_read_is_made_private(tmp_path, name, content):
    assert mode(state_home(open_folder(tmp_path / name, *content))) == 0o700


def test_a_folder_with_another_use_keeps_its_mode_and_gets_private_worktrees(tmp_path):
    documents, shared = open_folder(tmp_path / "documents", "notes"), open_folder(tmp_path / "shared", bits=0o1777)
    for folder in (documents, shared, open_folder(Path.home())):
        before = mode(folder)
        assert mode(state_home(folder)) == before
        assert mode(folder / "worktrees") == 0o700


def test_a_shared_folder_that_holds_the_state_of_another_user_is_refused(tmp_path, monkeypatch):
    shared = open_folder(tmp_path / "shared", "host.toml", bits=0o1777)
    if not os.geteuid():
        os.chown(shared / "host.toml", 4000, -1)
    monkeypatch.setattr(os, "geteuid", lambda: 4001)
    with pytest.raises(DiskError, match="another user's"):
        state_home(shared)


@pytest.mark.parametrize("given", ["~nosuchuser/x", "a\0b", "file", "file/below", "loop", "x" * 5000], ids=range(6))
def test_a_path_that_cannot_be_the_state_folder_is_named_and_nothing_is_made(tmp_path, given):
    (tmp_path / "file").touch()
    (tmp_path / "loop").symlink_to("loop")
    before = os.listdir()
    with pytest.raises((InvalidInput, DiskError), match="STEAD_HOME"):
        state_home(given)
    assert os.listdir() == before


def test_a_state_folder_on_nfs_serves_the_first_machine_alone(tmp_path, monkeypatch):
    device = tmp_path.stat().st_dev
    (tmp_path / "mounts").write_text(f"30 1 {os.major(device)}:{os.minor(device)} / /home rw - nfs4 filer:/home rw\n")
    monkeypatch.setattr(network, "_MOUNT_TABLE", tmp_path / "mounts")
    monkeypatch.setattr("socket.gethostname", lambda: "first")
    assert state_home("state") == state_home("state")
    monkeypatch.setattr("socket.gethostname", lambda: "second")
    with pytest.raises(DiskError, match=r"nfs4.*first does\. Set STEAD_HOME"):
        state_home("state")
    os.unlink("state/machine")
    assert state_home("state") == tmp_path / "state"
