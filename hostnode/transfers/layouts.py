"""What a new repository takes over from its model beside objects: remotes, their refs, tags and the default branch."""

import os
import re
from collections.abc import Sequence
from pathlib import Path

from stead.hostnode.creation.submodules import RECEIVED_FILE
from stead.hostnode.git.branch_settings import configured_upstream, set_upstream
from stead.hostnode.git.checkout import Checkout
from stead.hostnode.git.command import nul_ended
from stead.hostnode.git.default_branch import default_branch, remote_names
from stead.hostnode.git.reader import BRANCHES, REMOTES, TAGS, RefReader
from stead.hostnode.transfers.objects import run
from stead.hostnode.transfers.stores import AWAITS_LAYOUT
from stead.messages.errors import BadMessage
from stead.messages.transfers import Layout, Remote

_NAME = re.compile(r"[^\x00-\x20\x7f~^:?*\[\\-][^\x00-\x20\x7f~^:?*\[\\]*")
_REFSPEC = re.compile(r"\^refs/[^\s:]+|\+?refs/[^\s:]+:refs/(remotes|tags)/[^\s:]+")
_URL = re.compile(r"(\w[\w+.-]*)://(?:([^/]*)@)?(.*)", re.DOTALL)
# Any other scheme, and `name::address`, starts a program of that name. A leading dash would be an option to ssh.
_NETWORK_URL = re.compile(
    r"(https?|git|ssh|git\+ssh|ssh\+git)://(\w[\w.+-]*@)?[\w\[][\w.:\[\]-]*(/[^\x00-\x1f]*)?"
    r"|(\w[\w.+-]*@)?(\w[\w.-]*|\[[\w:.]+\]):(?![:-]|//)[^\x00-\x1f]*"
)


def read_layout(checkout: Checkout, reader: RefReader) -> Layout:
    settings, default = reader.settings(), default_branch(reader)
    branch, head = (default.name, reader.resolve(default.refs[0])) if default else reader.head(checkout)
    names = sorted(remote_names(settings), key=lambda name: [*settings].index(f"remote.{name}.url"))
    remotes, remote_heads = [], {}
    for name in names:
        urls, push_urls, refspecs = (settings.get(f"remote.{name}.{key}", []) for key in ("url", "pushurl", "fetch"))
        urls, push_urls = ([_shareable(url, checkout.path) for url in each] for each in (urls, push_urls))
        remotes.append(Remote(name, urls, push_urls, refspecs))
        if target := reader.target(f"{REMOTES}{name}/HEAD"):
            remote_heads[name] = target.removeprefix(f"{REMOTES}{name}/")
    upstream = configured_upstream(branch, settings) if branch else None
    if default and not default.local:
        followed = next((name for name in names if default.remote == f"{REMOTES}{name}/{branch}"), None)
        upstream = (followed, BRANCHES + default.name) if followed else None
    symbolic = {f"{REMOTES}{name}/HEAD" for name in remote_heads}
    refs = {name: tip for name, tip in (reader.refs(REMOTES) | reader.refs(TAGS)).items() if name not in symbolic}
    return Layout(branch, head, upstream, refs, remote_heads, remotes)


def tips_of(layout: Layout) -> list[str]:
    return list(dict.fromkeys(filter(None, (layout.head, *layout.refs.values()))))


def apply_layout(git_dir: Path, layout: Layout, project_folders: Sequence[Path]) -> list[str]:
    """To a repository that awaits one. No remote may lie in `project_folders`. Returns a note on each one left out."""
    names = [*layout.refs, *filter(None, [layout.branch]), *layout.remote_heads.values(), *(layout.upstream or ())]
    strange = [name for name in names if not _NAME.fullmatch(name)]
    if strange := strange or [name for name in layout.refs if not name.startswith((REMOTES, TAGS))]:
        raise BadMessage(f"A new repository cannot be given the ref {strange[0][:200]!r}.", hint="")
    notes, added = [], set()
    for remote in layout.remotes:
        urls = [*remote.urls, *remote.push_urls]
        if _NAME.fullmatch(remote.name) and remote.urls and all(_is_safe(url, project_folders) for url in urls):
            _add_remote(git_dir, remote)
            added.add(remote.name)
        else:
            notes.append(f"The remote {remote.name[:200]} was left out, because its URL could start a program.")
    refs = layout.refs | ({BRANCHES + layout.branch: layout.head} if layout.branch and layout.head else {})
    updates = nul_ended(field for name, tip in refs.items() for field in (f"update {name}", tip, ""))
    run(git_dir, "update-ref", "--stdin", "-z", stdin=updates)
    run(git_dir, "pack-refs", "--all")
    for name in added & layout.remote_heads.keys():
        run(git_dir, "symbolic-ref", f"{REMOTES}{name}/HEAD", f"{REMOTES}{name}/{layout.remote_heads[name]}")
    if layout.branch:
        run(git_dir, "symbolic-ref", "HEAD", BRANCHES + layout.branch)
        if layout.upstream and layout.upstream[0] in added:
            set_upstream(git_dir, layout.branch, layout.upstream)
    elif layout.head:
        run(git_dir, "update-ref", "--no-deref", "HEAD", layout.head)
    (git_dir / AWAITS_LAYOUT).rename(git_dir / RECEIVED_FILE)
    return notes


def _add_remote(git_dir: Path, remote: Remote) -> None:
    section = f"remote.{remote.name}"
    # A mirror's refspec would let a fetch move the branches of this checkout.
    refspecs = [*filter(_REFSPEC.fullmatch, remote.refspecs)] or [f"+{BRANCHES}*:{REMOTES}{remote.name}/*"]
    run(git_dir, "config", "--remove-section", section, ok_codes=None)  # of a try that was cut short
    for key, values in (("url", remote.urls), ("pushurl", remote.push_urls), ("fetch", refspecs)):
        for value in values:
            run(git_dir, "config", "--add", "--", f"{section}.{key}", value)


def _shareable(url: str, root: Path) -> str:
    """Over HTTP the user's name and the query may be a token too."""
    helper, colons, address = url.partition("::")
    if colons and re.fullmatch(r"[\w+.-]+", helper):
        return f"{helper}::"  # it will be left out, and its address may hold anything
    if parts := _URL.fullmatch(url):
        scheme, login, address = parts.groups()
        if "ssh" in scheme:
            return f"{scheme}://{login.partition(':')[0]}@{address}" if login else url
        return url if scheme == "file" else f"{scheme}://{re.split('[?#]', address)[0]}"
    return url if ":" in url.partition("/")[0] else os.path.normpath(root / os.path.expanduser(url))


def _is_safe(url: str, project_folders: Sequence[Path]) -> bool:
    """A push to a repository among the project's own files would run the hooks that came with it."""
    if _NETWORK_URL.fullmatch(url):
        return True
    path = url.removeprefix("file://")
    if not path.startswith("/") or not path.isprintable() or (path != url and "%" in path):
        return False
    spellings = (Path("/", os.path.normpath(path).lstrip("/")), Path(os.path.realpath(path)))
    forbidden = (Path("/proc"), Path("/dev"), *project_folders)
    return not any(each.is_relative_to(folder) for each in spellings for folder in forbidden)
