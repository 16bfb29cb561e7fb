import subprocess
import sys

import pytest

from stead.hostnode.machine.scripts import script_command
from stead.messages.activation import Activate
from stead.messages.errors import ProcessFailed
from stead.messages.status import SetupState
from stead.messages.workspace import Register
from tests.support.git import commit, git, write
from tests.support.waiting import until

AS_SAVED = {"plain": str, "CRLF and a mark": lambda text: "\ufeff" + text.replace("\n", "\r\n")}


def approve(host, name, text, saved=str):
    commit(host.repo, {".stead.toml": saved(f"[scripts]\n{name} = '''\n{text}\n'''\n")})
    host.trust(host.repository_id)


@pytest.mark.parametrize("saved", AS_SAVED.values(), ids=AS_SAVED)
@pytest.mark.parametrize("first_line", ["", "#!/bin/bash", "  #!/usr/bin/env bash"])
def test_setup_stops_at_its_first_failure(host, tmp_path, saved, first_line):
    approve(host, "setup", f"{first_line}\n(exit 3)\ntouch {tmp_path}/went-on", saved)
    work = host.create()
    until(lambda: host.setup_state(work) is SetupState.FAILED)
    with pytest.raises(ProcessFailed, match="exit code 3"):
        host.start(work, ["true"])
    assert not (tmp_path / "went-on").exists()


@pytest.mark.parametrize("saved", AS_SAVED.values(), ids=AS_SAVED)
@pytest.mark.parametrize(
    "text",
    ["#!/bin/bash\nwords=(no yes)\necho ${words[1]}", f"  #!{sys.executable} -u\n  if 1:\n    print('yes')"],
    ids=["bash", "indented python"],
)
def test_a_first_line_names_the_interpreter(host, saved, text):
    approve(host, "dev", text, saved)
    assert host.output(host.start(host.create(), script="dev")) == "yes\n"


def test_the_users_own_checkout_is_set_up_only_when_asked(host, repo):
    write(repo, {".stead.toml": '[scripts]\nsetup = "touch set-up"'})
    assert host.run(host.repository_id, "test $STEAD_PORT && echo ran") == "ran\n"
    host.trust(host.repository_id)
    assert host.run(host.repository_id, "ls set-up 2>/dev/null") == ""
    host.call(Activate(host.repository_id))
    assert host.run(host.repository_id, "ls set-up") == "set-up\n"


def test_a_bare_repository_gives_the_files_and_settings_of_its_default_branchs_worktree(host, repo, tmp_path):
    commit(repo, {".worktreeinclude": ".env\n"})
    git(tmp_path, "clone", "--quiet", "--bare", repo, "bare.git")
    host.repository_id = host.call(Register(str(tmp_path / "bare.git"))).id
    assert "default branch has no worktree" in host.workspace(host.create("early")).start_notes[0]
    git(tmp_path / "bare.git", "worktree", "add", "--quiet", tmp_path / "main", "main")
    write(tmp_path / "main", {".env": "key\n", ".stead.toml": '[scripts]\nsetup = "cp .env seen"'})
    own = host.call(Register(str(tmp_path / "main"))).id
    host.trust(own)
    assert host.run(host.create(), "cat seen") == "key\n"
    assert host.run(own, "ls seen 2>/dev/null") == ""


CHAINS = {
    "(exit 3) && echo no": (3, ""),
    "true && \\\n  (exit 3) &&\n  echo no  # it's && so": (3, ""),
    "for n in 1 2; do\n  echo $n && false && echo no\ndone": (1, "1\n"),
    "cat <<'END' && true\na && b\n\nit's\nEND\nfalse && echo no": (1, "a && b\n\nit's\n"),
    "echo 'a && b\nc' \"d && e\nf\"": (0, "a && b\nc d && e\nf\nlast\n"),
    "[ -f absent ] && echo no\ncommand -v absent && echo no": (0, "last\n"),
    "false && echo no || true\ntrue && true &": (0, "last\n"),
    "if false && true\nthen echo no\nelif true && true; then\necho yes\nfi": (0, "yes\nlast\n"),
    "true && {\necho yes\n}\ncase a in\na) true && true ;;\nesac": (0, "yes\nlast\n"),
    "set +e\n(exit 3) && true\necho $?": (0, "3\nlast\n"),
}


@pytest.mark.parametrize("first_line", ["", "#!/bin/bash\n"])
@pytest.mark.parametrize(("lines", "expected"), CHAINS.items())
def test_a_chain_that_fails_stops_a_script_and_nothing_else_changes(tmp_path, first_line, lines, expected):
    result = subprocess.run(script_command(f"{first_line}{lines}\necho last", tmp_path), capture_output=True, text=True)
    assert (result.returncode, result.stdout, result.stderr) == (*expected, "")
