"""The desktop's entry point: TOKEN_FILE SWITCHES. A day's work on two hosts, through the `stead` command alone."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.support.waiting import until

HOSTS = ("alpha", "beta")
PATIENCE_S = 90


def stead(*arguments, code=0, **options):
    result = subprocess.run(["stead", *arguments], capture_output=True, text=True, timeout=PATIENCE_S, **options)
    assert code in (None, result.returncode), f"stead {arguments}: {result.returncode}\n{result.stdout}{result.stderr}"
    return result.stdout


def ask(*arguments, code=0):
    return json.loads(stead(*arguments, "--json", code=code))


def listed(workspace):
    return next((row for row in ask("ls") if row["id"] == workspace["id"]), None)


def reachable_hosts():
    return {host["name"] for host in ask("host", "ls") if host["reachable"]}


def step(words):
    print(f"== {words}", flush=True)


def run(token, switches):
    task = f"fix login {os.urandom(3).hex()}"  # the hosts' volumes outlive a run

    step("Join, and see the granted hosts")
    stead("join", input=token)
    until(lambda: reachable_hosts() == set(HOSTS), PATIENCE_S)

    step("Make a worktree on each host")
    alpha, beta = (ask("new", f"{task} {host}", "--repo", "~/app", "--host", host) for host in HOSTS)
    assert [(each["host"], each["status"]) for each in (alpha, beta)] == [(host, "ready") for host in HOSTS]

    step("Edit one, and see the change")
    stead("run", alpha["id"], "--", "sh", "-c", "echo unsaved > notes.txt")
    assert [listed(each)["git"]["lines_added"] for each in (alpha, beta)] == [1, 0]

    step("Kill that host: a create fails, a delete is pending, and the other host is untouched")
    (switches / "alpha").touch()
    until(lambda: reachable_hosts() == {"beta"}, PATIENCE_S)
    assert ask("new", task, "--repo", "~/app", "--host", "alpha", code=3)["error"]["code"] == "host-unreachable"
    stead("rm", alpha["id"], "--yes")
    assert [listed(each)["status"] for each in (alpha, beta)] == ["deleting", "ready"]

    step("Bring it back: the worktree goes")
    (switches / "alpha").unlink()
    until(lambda: reachable_hosts() == set(HOSTS), PATIENCE_S)
    stead("sync")
    assert listed(alpha) is None
    stead("run", ask("show", "alpha:app/main")["id"], "--", "test", "!", "-e", alpha["path"])

    step("Restore it, with the unsaved edit")
    restored = ask("restore", alpha["id"])
    assert stead("run", restored["id"], "--", "cat", "notes.txt").strip() == "unsaved"

    step("Move it to the other host, with that edit")
    moved = ask("move", restored["id"], "--to", "beta")["workspace"]
    assert (moved["host"], moved["git"]["head"], listed(restored)) == ("beta", restored["git"]["head"], None)
    assert stead("run", moved["id"], "--", "cat", "notes.txt").strip() == "unsaved"

    step("Delete both")
    stead("rm", moved["id"], beta["id"], "--yes")
    assert (listed(moved), listed(beta)) == (None, None)


def main(token_file, switches):
    with tempfile.TemporaryDirectory() as home:
        os.environ["STEAD_HOME"] = home
        try:
            run(Path(token_file).read_text(), Path(switches))
        finally:
            Path(switches, "alpha").unlink(missing_ok=True)
            stead("host", "stop", code=None)
    step("Passed")


if __name__ == "__main__":
    main(*sys.argv[1:])
