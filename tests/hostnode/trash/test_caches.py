import base64
import hashlib
import os
import shutil
import subprocess
import time

import pytest

from stead.hostnode.trash.upkeep import Policy
from tests.support.git import commit, make_repository, write
from tests.support.trash_host import files_of
from tests.support.waiting import until

A_WEEK_LATER = Policy(quiet_s=0, cache_lifetime_s=0)
TAG = {"CACHEDIR.TAG": "Signature: 8a477f597d28d172789f06886806bc55\n"}


@pytest.fixture
def work(host, repo):
    commit(repo, {".gitignore": "/node_modules\n.venv\ntarget\nCargo.lock\n"})
    return host.worktree(repo)


def let_file_times_move_on(folder):
    (probe := folder / "probe").touch()
    before = probe.stat().st_mtime_ns
    until(lambda: probe.touch() or probe.stat().st_mtime_ns > before)
    probe.unlink()


def npm_install(work, *names):
    """As of a minute ago."""
    unpacked_at = time.time() - 60
    for name in names:
        for file in ("package.json", "lib/index.js"):
            write(work, {f"node_modules/{name}/{file}": "{}"})
            os.utime(work / "node_modules" / name / file, (unpacked_at, unpacked_at))
    let_file_times_move_on(work)
    write(work, {"node_modules/.package-lock.json": "{}"})


def pip_install(work, name):
    site = work / ".venv/lib/python3.11/site-packages"
    files = {f"{name}/__init__.py": "a = 1", f"{name}/more.py": "b = 2", f"../../../bin/{name}": "#!python"}
    site.mkdir(parents=True, exist_ok=True)
    write(site, files | {f"{name}/__pycache__/more.cpython-311.pyc": "", "../../../pyvenv.cfg": ""})
    digests = {file: base64.urlsafe_b64encode(hashlib.sha256(text.encode()).digest()) for file, text in files.items()}
    record = "".join(f"{file},sha256={digest.decode().rstrip('=')},5\n" for file, digest in digests.items())
    write(site, {f"{name}-1.dist-info/RECORD": f"{record}{name}-1.dist-info/RECORD,,\n"})
    return site


def after_expiry(host, work):
    host.compact(entry_id := host.trash(work), A_WEEK_LATER)
    return host.restore(entry_id).notes


def test_an_untouched_install_stays_for_a_week_and_then_goes_whole(host, work):
    (work / "node_modules/.bin").mkdir(parents=True)
    (work / "node_modules/.bin/a").symlink_to("../a/lib/index.js")
    npm_install(work, "a", "@scope/b", "a/node_modules/c", ".pnpm/d@1/node_modules/d")
    host.compact(entry_id := host.trash(work))
    assert (host.files(entry_id) / "node_modules/a/package.json").exists()
    host.compact(entry_id, A_WEEK_LATER)
    assert "node_modules" in host.restore(entry_id).notes[0]
    assert not (work / "node_modules").exists()


def test_a_package_that_changed_stays_whole_also_after_a_later_install(host, work):
    npm_install(work, "patched", "edited", "backdated", "grown", "plain")
    write(work, {"node_modules/patched/lib/index.js": "mine", "node_modules/notes.md": "mine"})
    make_repository(work / "node_modules/fork", {"package.json": "{}"})
    npm_install(work, "later")
    write(work / "node_modules", {"edited/lib/index.js": "mine", "grown/new.js": "mine"})
    before = (backdated := work / "node_modules/backdated/lib/index.js").stat()
    backdated.write_text("[]")
    os.utime(backdated, ns=(before.st_atime_ns, before.st_mtime_ns))
    kept = {
        name: files_of(work / "node_modules" / name) for name in ("patched", "edited", "backdated", "grown", "fork")
    }
    after_expiry(host, work)
    assert set(os.listdir(work / "node_modules")) == {*kept, "notes.md"}
    assert {name: files_of(work / "node_modules" / name) for name in kept} == kept


def test_a_virtual_environment_loses_only_what_matches_its_checksums(host, work):
    site = pip_install(work, "plain")
    pip_install(work, "edited"), pip_install(work, "grown")
    write(site, {"edited/more.py": "b = 3", "grown/mine.py": "", "mine.pth": "", "../../../bin/activate": "export A=1"})
    edited = files_of(site / "edited")
    assert ".venv" in after_expiry(host, work)[0]
    assert sorted(os.listdir(site)) == ["edited", "edited-1.dist-info", "grown", "mine.pth"]
    assert (files_of(site / "edited"), os.listdir(site / "grown")) == (edited, ["mine.py"])
    assert sorted(os.listdir(work / ".venv/bin")) == ["activate", "edited"]


def test_what_only_looks_like_a_cache_stays_and_no_expiry_is_claimed(host, work):
    write(work, {"node_modules/mine/package.json": "{}", ".venv/pyvenv.cfg": "", ".venv/lib/mine.py": ""})
    write(work / "target", TAG | {"results.csv": "1"})
    before = files_of(work)
    assert after_expiry(host, work) == []
    assert files_of(work) == before


@pytest.mark.skipif(not shutil.which("npm"), reason="npm is not installed")
def test_what_npm_itself_installed_expires_but_for_an_edit(host, work, tmp_path):
    for name in ("plain", "edited"):
        write(
            tmp_path / name, {"package/package.json": f'{{"name": "{name}", "version": "1.0.0"}}', "package/a.js": ""}
        )
        shutil.make_archive(tmp_path / name, "gztar", tmp_path / name, "package")
    write(work, {"package.json": "{}"})
    options = ("--offline", "--no-audit", "--no-fund", "--no-update-notifier")
    subprocess.run(["npm", "install", *options, *tmp_path.glob("*.tar.gz")], cwd=work, check=True, capture_output=True)
    write(work, {"node_modules/edited/a.js": "mine"})
    after_expiry(host, work)
    assert os.listdir(work / "node_modules") == ["edited"]


def test_cargo_s_output_expires_and_files_beside_it_stay(host, work):
    made = {"debug/deps/liba-0123456789abcdef.rlib": "", "debug/.fingerprint/a-0123456789abcdef/lib-a": ""}
    write(work / "target", TAG | {"debug/deps/notes.txt": "", "bench.csv": ""} | made)
    after_expiry(host, work)
    left = {path.name for path in (work / "target").rglob("*") if path.is_file()}
    assert left == {"CACHEDIR.TAG", "notes.txt", "bench.csv"}
