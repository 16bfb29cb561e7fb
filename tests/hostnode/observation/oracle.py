"""What git itself reports, by the commands that the fields of `GitState` name. It leaves the index as it is."""

import os
import re
import shutil
import subprocess
import tempfile
from contextlib import suppress

from stead.messages.workspace import GitState


def ask(root, *args, input=None, index=None):
    environment = {
        **os.environ,
        "LANGUAGE": "en",
        "GIT_LITERAL_PATHSPECS": "1",
        **({"GIT_INDEX_FILE": index} if index else {}),
    }
    command = ["git", "-C", root, "--no-optional-locks", "-c", "diff.autoRefreshIndex=false", *args]
    result = subprocess.run(command, capture_output=True, input=os.fsencode(input or ""), env=environment)
    if "--quiet" not in args:
        result.check_returncode()
    return os.fsdecode(result.stdout)


def state_by_git(root, base=None):
    """None, for unknown, where git refuses to give a status."""
    try:
        entries = ask(root, "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all").split("\0")[:-1]
    except subprocess.CalledProcessError:
        return None
    branch = ask(root, "symbolic-ref", "--quiet", "HEAD").strip().removeprefix("refs/heads/") or None
    head = commit_of(root, "HEAD")
    untracked = [entry[3:] for entry in entries if entry.startswith("??")]
    tree = head or ask(root, "hash-object", "-t", "tree", "--stdin").strip()
    added, removed, renames = summed(ask(root, "diff", "--numstat", "--find-renames", tree))
    operation, work = operation_by_git(root), "HEAD"
    if operation and not branch:
        listed = re.search(
            r"^\* \(no branch, (?:rebasing|bisect started on) (?:detached HEAD )?(.*)\)", ask(root, "branch"), re.M
        )
        work = listed[1] if listed else work
        branch = work if commit_of(root, f"refs/heads/{work}") else None
    return GitState(
        branch,
        head,
        dirty=bool(entries),
        lines_added=added + lines_if_added(root, [path for path in untracked if not path.endswith("/")]),
        lines_removed=removed,
        changed_files=len(entries) - len(untracked) - renames,
        untracked_files=len(untracked),
        operation=operation,
        unmerged_files=len({entry.partition("\t")[2] for entry in ask(root, "ls-files", "-u", "-z").split("\0")[:-1]}),
        **(commit_counts(root, branch, base, work) if head else {}),
    )


def operation_by_git(root):
    said = ask(root, "-c", "advice.statusHints=true", "status", "--long", "--untracked-files=no")
    signs = {
        "rebase": "rebase in progress|You are currently rebasing",
        "am": "am session",
        "merge": "git merge --abort|still merging",
        "cherry-pick": "cherry-picking|Cherry-pick currently",
        "revert": "reverting|Revert currently",
        "bisect": "bisecting",
    }
    return next((name for name, sign in signs.items() if re.search(sign, said)), None)


def commit_counts(root, branch, base, work):
    common_dir = root / ask(root, "rev-parse", "--git-common-dir")[:-1]
    in_main_checkout = ask(common_dir, "symbolic-ref", "--quiet", "HEAD").strip()
    candidates = filter(
        None, (base, f"{branch}@{{upstream}}", "refs/remotes/origin/HEAD", "refs/heads/main", in_main_checkout)
    )
    against = next(filter(None, (commit_of(root, name) for name in candidates)), "HEAD")
    ahead, behind = map(int, ask(root, "rev-list", "--count", "--left-right", f"{work}...{against}").split())
    excluded = (f"--exclude={name}" for name in ("refs/stash", "refs/stead/*", "refs/bisect/*", f"refs/heads/{branch}"))
    return {
        "ahead": ahead,
        "behind": behind,
        "unpushed": int(ask(root, "rev-list", "--count", work, "--not", "--remotes", "--")),
        "unique_commits": int(
            ask(root, "rev-list", "--count", "HEAD", work, "--not", *excluded, "--glob=refs/*", "--")
        ),
    }


def commit_of(root, name):
    return ask(root, "rev-parse", "--quiet", "--verify", name).strip() or None


def lines_if_added(root, paths):
    if not paths:
        return 0
    empty = ask(root, "hash-object", "-w", "--stdin").strip()
    with tempfile.TemporaryDirectory() as folder:
        with suppress(FileNotFoundError):  # attributes come from the index where their file is deleted
            shutil.copy(os.path.join(root, ask(root, "rev-parse", "--git-path", "index")[:-1]), folder)
        modes = {path: 120000 if os.path.islink(root / path) else 100644 for path in paths}
        index, entries = f"{folder}/index", "".join(f"{mode} {empty}\t{path}\0" for path, mode in modes.items())
        ask(root, "update-index", "--no-split-index", "-z", "--index-info", input=entries, index=index)
        return summed(ask(root, "diff", "--numstat", "--no-renames", "--", *paths, index=index))[0]


def summed(numstat):
    rows = [line.split("\t") for line in numstat.split("\n")[:-1]]
    added, removed = (sum(int(row[column]) for row in rows if row[column] != "-") for column in (0, 1))
    return added, removed, sum(" => " in row[2] for row in rows)
