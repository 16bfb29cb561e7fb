import os
import shlex
import subprocess

import pytest

from tests.support.fixtures import STEAD
from tests.support.git import write


@pytest.fixture
def bash(tmp_path):
    write(tmp_path, {"bin/stead": f'#!/bin/sh\nexec {shlex.join(STEAD)} "$@"\n'})
    (tmp_path / "bin/stead").chmod(0o755)

    def run(script, *arguments):
        command = ["bash", "-c", f'eval "$(stead shell-init bash)"; {script}', "bash", *arguments]
        return subprocess.check_output(
            command, text=True, env=os.environ | {"PATH": f"{tmp_path}/bin:{os.environ['PATH']}"}
        )

    return run


def test_cd_changes_into_a_worktree(bash, desk, project):
    workspace = desk.workspaces.get(desk.tasks.create(project.id, "fix $(login)").workspace_id)
    assert bash('stead cd "$1"; pwd', "fix $(login)") == f"{workspace.path}\n"


def test_completion_offers_commands_options_and_quoted_names_with_the_host_away(bash, local_site, desk, project):
    desk.tasks.create(project.id, "fix $(login): now")
    local_site.stop_host()

    def complete(line, word):
        script = 'COMP_LINE=$1 COMP_POINT=${#1}; _stead_complete stead "$2"; printf "%s\\n" "${COMPREPLY[@]}"'
        return bash(script, line, word).split("\n")[:-1]

    assert complete("stead tr", "tr") == ["trash", "trust"]
    assert complete("stead conv", "conv") == ["conversation"]
    assert complete("stead new f", "f") == complete("stead task new f", "f") == complete("stead retry f", "f") == [""]
    assert complete("stead task arc", "arc") == ["archive"]
    assert complete("stead rm --del", "--del") == ["--delete-branch"]
    assert complete("stead ls --project ", "") == ["app"]
    assert complete("stead rm --yes f", "f") == [r"fix\ \$\(login\)\:\ now"]
    assert complete("stead show 'fix $", "fix $") == ["fix $(login): now"]
    assert complete("stead task status x rev", "rev") == ["review"]
