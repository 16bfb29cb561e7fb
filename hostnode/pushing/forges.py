"""Pull requests, through the user's own `gh` or `glab`. Neither is left to ask, push or pick a repository."""

import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple

import msgspec

from stead.hostnode.callers.acting import callers_environment
from stead.hostnode.git.command import GitResult, Lane, git
from stead.hostnode.git.readers.config import Settings
from stead.hostnode.pushing.sending import without_logins
from stead.messages.errors import ProcessFailed, Unsupported
from stead.messages.pushing import PullRequest

_TIMEOUT_S = 120
_MAX_TITLE_CHARS = 250
_MAX_BODY_CHARS = 30_000
_PROGRAMS = {"github": "gh", "gitlab": "glab"}
_SSH_ON_PORT_443 = {"ssh.github.com": "github.com", "altssh.gitlab.com": "gitlab.com"}
_NO_PROMPTS = {
    "GH_PROMPT_DISABLED": "1",
    "GLAB_NO_PROMPT": "true",
    "NO_COLOR": "1",
    "GH_FORCE_TTY": "",
    "CLICOLOR_FORCE": "",
}
_FULL_URL = re.compile(r"(?P<scheme>[a-z+]+)://(?:[^/]*@)?(?P<host>[^/:]+)(?P<port>:[0-9]+)?/(?P<path>.+)")
_SHORT_URL = re.compile(r"(?:[^/@]*@)?(?P<host>[^/:]+):(?!//)/?(?P<path>.+)")
_PULL_REQUEST_URL = re.compile(r"https?://\S+/(?:pull|merge_requests)/[0-9]+")


class Proposal(NamedTuple):
    remote: str  # has the branch
    branch: str
    base_remote: str
    base: str
    title: str
    body: str


class _Repository(NamedTuple):
    scheme: str
    host: str
    path: str  # owner/name, or with more groups between

    @property
    def url(self) -> str:
        return f"{self.scheme}://{self.host}/{self.path}"

    @property
    def owner(self) -> str:
        return self.path.partition("/")[0]

    @property
    def program(self) -> str | None:
        return next((program for word, program in _PROGRAMS.items() if word in self.host), None)


class _Owner(msgspec.Struct):
    login: str = ""


class _OnGitHub(msgspec.Struct, rename="camel"):
    url: str
    head_repository_owner: _Owner | None = None


class _OnGitLab(msgspec.Struct):
    web_url: str
    source_project_id: int | None = None
    target_project_id: int | None = None


class Forge:
    """The one that has the proposal's base."""

    def __init__(self, root: Path, settings: Settings, proposal: Proposal) -> None:
        self._root = root
        self._settings = settings
        self._proposal = proposal
        self._base = self._repository_of(proposal.base_remote, for_push=False)
        self._head = self._repository_of(proposal.remote, for_push=True) or self._base
        is_same = not (self._base and self._head) or self._base.path.lower() == self._head.path.lower()
        self._fork = None if is_same else self._head
        self._program = self._choose_program()

    def open(self) -> PullRequest:
        if url := self._find():
            return PullRequest(url, is_new=False)
        result = self._create()
        said = (result.stdout + b"\n" + result.stderr).decode(errors="replace").strip()
        urls = _PULL_REQUEST_URL.findall(result.text) or _PULL_REQUEST_URL.findall(said)
        if urls and (result.code == 0 or "already exists" in said):
            return PullRequest(urls[-1], is_new=result.code == 0)
        if url := self._find():
            return PullRequest(url, is_new=result.code == 0)
        raise ProcessFailed(
            f"{self._program} gave no pull request: {without_logins(said) or f'exit code {result.code}'}",
            hint=f"{self._program} auth status",
        )

    def _find(self) -> str | None:
        """A fork may have a branch of the same name. If listing fails, so will creating, and that names the cause."""
        branch, base = self._proposal.branch, self._proposal.base
        try:
            if self._program == "gh":
                options = (f"--head={branch}", f"--base={base}", "--state=open", "--json=url,headRepositoryOwner")
                found = msgspec.json.decode(self._ask("pr", "list", *options).stdout, type=list[_OnGitHub])
                return next((each.url for each in found if self._is_from_head(each.head_repository_owner)), None)
            listed = self._ask("mr", "list", f"--source-branch={branch}", f"--target-branch={base}", "--output=json")
            for each in msgspec.json.decode(listed.stdout, type=list[_OnGitLab]):
                if (each.source_project_id != each.target_project_id) == bool(self._fork):
                    return each.web_url
        except msgspec.DecodeError:
            pass
        return None

    def _is_from_head(self, owner: _Owner | None) -> bool:
        return self._head is None or (owner is not None and owner.login.lower() == self._head.owner.lower())

    def _create(self) -> GitResult:
        proposal = self._proposal
        title, body = f"--title={proposal.title[:_MAX_TITLE_CHARS]}", proposal.body[:_MAX_BODY_CHARS]
        if self._program == "gh":
            head = f"{self._fork.owner}:{proposal.branch}" if self._fork else proposal.branch
            return self._ask("pr", "create", f"--head={head}", f"--base={proposal.base}", title, f"--body={body}")
        # glab's --fill would push. It asks for a description if there is none, and opens an editor for a dash.
        description = f"--description={body if body not in ('', '-') else proposal.title}"
        branches = (f"--source-branch={proposal.branch}", f"--target-branch={proposal.base}")
        head_option = [f"--head={self._head.url}"] if self._head else []
        return self._ask("mr", "create", *branches, *head_option, title, description, "--yes")

    def _ask(self, *words: str) -> GitResult:
        base = self._base
        name = base and (f"{base.host}/{base.path}" if self._program == "gh" else base.url)
        return self._run(self._program, *words, *([f"--repo={name}"] if name else []))

    def _choose_program(self) -> str:
        """By the host's name, and else the one that is logged in there."""
        if self._base and (program := self._base.program):
            if not _path_of(program):
                raise Unsupported(f"{program} is needed for {self._base.host}, and is not on this host's PATH.")
            return program
        installed = [program for program in _PROGRAMS.values() if _path_of(program)]
        if len(installed) == 1:
            return installed[0]
        for program in installed:
            if self._base and self._run(program, "auth", "status", f"--hostname={self._base.host}").code == 0:
                return program
        place = self._base.host if self._base else without_logins(self._proposal.base_remote)
        lack = f"logged in to {place}" if installed else "on this host's PATH"
        raise Unsupported(f"Neither gh nor glab is {lack}.")

    def _repository_of(self, remote: str, *, for_push: bool) -> _Repository | None:
        """`url.*.insteadOf` may stand for a forge, or lead away from one to a mirror."""
        keys = [f"remote.{remote}.pushurl"] * for_push + [f"remote.{remote}.url"]
        urls = [values[0] for key in keys if (values := self._settings.get(key))]
        if urls:
            urls.insert(0, git(self._root, "remote", "get-url", *["--push"] * for_push, "--", remote).text)
        found = [each for url in dict.fromkeys(urls or [remote]) if (each := self._parsed(url))]
        return next((each for each in found if each.program), found[0] if found else None)

    def _parsed(self, url: str) -> _Repository | None:
        if not (match := _FULL_URL.fullmatch(url) or _SHORT_URL.fullmatch(url)):
            return None
        scheme, host = match.groupdict().get("scheme", "ssh"), match["host"].lower()
        path = match["path"].rstrip("/").removesuffix(".git")
        if scheme in ("http", "https"):
            return _Repository(scheme, host + (match["port"] or ""), path)
        return _Repository("https", self._behind_alias(host), path)

    def _behind_alias(self, host: str) -> str:
        """`ssh -G` only prints its settings."""
        if host not in _SSH_ON_PORT_443.values() and _path_of("ssh"):
            named = re.search(r"^hostname (\S+)$", self._run("ssh", "-G", "--", host).text, re.MULTILINE)
            host = named[1] if named else host
        return _SSH_ON_PORT_443.get(host, host)

    def _run(self, program: str, *words: str) -> GitResult:
        """Through git, so that it too acts as the caller, has a time limit, and ends when the call is cancelled."""
        command = ("-c", f"alias.stead-{program}=!:; exec", f"stead-{program}", _path_of(program) or program, *words)
        return git(self._root, *command, lane=Lane.EXTERNAL, env=_NO_PROMPTS, ok_codes=None, timeout_s=_TIMEOUT_S)


def _path_of(program: str) -> str | None:
    folders = filter(os.path.isabs, callers_environment().get("PATH", "").split(os.pathsep))
    return shutil.which(program, path=os.pathsep.join(folders))
