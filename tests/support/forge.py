"""Stands in for `gh` and `glab`, by the name that it is given. It takes only flags that their manuals list."""

import argparse
import json
import os
import sys
from pathlib import Path

FLAGS = {
    "gh pr create": "base head title body repo",
    "gh pr list": "base head state json repo",
    "glab mr create": "source-branch target-branch head title description repo",
    "glab mr list": "source-branch target-branch output repo",
    "gh auth status": "hostname",
    "glab auth status": "hostname",
}


def install(folder, monkeypatch):
    """Returns the file that lists the pull requests."""
    folder.mkdir()
    for program in ("gh", "glab"):
        (folder / program).write_text(f'#!/bin/sh\nexec {sys.executable} -IS {__file__} {folder} {program} "$@"\n')
        (folder / program).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    (folder / "open.json").write_text("[]")
    return folder / "open.json"


def main(folder, *words):
    command, file = " ".join(words[:3]), Path(folder, "open.json")
    parser = argparse.ArgumentParser(allow_abbrev=False)
    for flag in FLAGS[command].split():
        parser.add_argument(f"--{flag}", required=True)
    if command == "glab mr create":
        parser.add_argument("--yes", action="store_true", required=True)
    given, opened = vars(parser.parse_args(words[3:])), json.loads(file.read_text())
    if "offline" in given.get("repo", "") or (command == "gh auth status" and given["hostname"] != "github.com"):
        sys.exit("You are not logged in.")
    if command.endswith("create"):
        page = "pull" if words[0] == "gh" else "-/merge_requests"
        given["url"] = f"https://{given['repo'].removeprefix('https://')}/{page}/{len(opened) + 1}"
        file.write_text(json.dumps([*opened, given]))
        print(given["url"])
    elif command == "gh pr list":
        heads = [(each["url"], *each["head"].rpartition(":")[::2]) for each in opened if each["base"] == given["base"]]
        own = given["repo"].split("/")[1]
        rows = [
            {"url": url, "headRepositoryOwner": {"login": who or own}}
            for url, who, head in heads
            if head == given["head"]
        ]
        print(json.dumps(rows))
    elif command == "glab mr list":
        found = [each for each in opened if each["source_branch"] == given["source_branch"]]
        ids = [{"source_project_id": 1 + (each["head"] != each["repo"]), "target_project_id": 1} for each in found]
        print(json.dumps([{"web_url": each["url"], **more} for each, more in zip(found, ids, strict=True)]))


if __name__ == "__main__":
    main(*sys.argv[1:])
