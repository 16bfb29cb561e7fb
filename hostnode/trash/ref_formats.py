"""An admin folder whose repository now keeps refs the other way: after `git refs migrate`, or in a fresh clone."""

import os
import shutil
from pathlib import Path

from stead.hostnode.git.checkout import has_reftable
from stead.hostnode.machine.disk import exists, remove_tree
from stead.hostnode.objects.plumbing import plumb
from stead.hostnode.trash.holdings import ROOT_REFS, own_refs
from stead.hostnode.trash.reflogs import saved_reflog, write_reflog

_REF_PARTS = ("HEAD", "refs", "logs", "reftable", *ROOT_REFS)


def follow_ref_format(admin: Path, common_dir: Path, head: str | None) -> None:
    """Its refs are first copied aside as a repository of the old kind, which is what a repeat starts from."""
    old = admin.with_name("old-refs")
    if not exists(old):
        if has_reftable(admin) == has_reftable(common_dir):
            return
        _set_aside(admin, common_dir, old)
    branch = plumb(old, "symbolic-ref", "--quiet", "HEAD", ok_codes=(0, 1)).text
    listed = own_refs(old)
    names = [*listed, *ROOT_REFS, *(() if branch else ("HEAD",))]
    tips = {name: plumb(old, "rev-parse", "--verify", "--quiet", name, ok_codes=None).text for name in names}
    for part in _REF_PARTS:
        remove_tree(admin / part)
    start_refs(admin, common_dir, branch or tips["HEAD"])
    updates = (f"update {name} {oid}" for name, oid in tips.items() if oid and name != "HEAD")
    plumb(admin, "update-ref", "--stdin", lines=updates)
    if branch and head and has_reftable(old):  # git tells no reflog of a HEAD that leads nowhere
        plumb(old, "update-ref", "-m", "stead: restored", branch, head)
    for name in ("HEAD", *listed):
        if (reflog := saved_reflog(old, name)) or name == "HEAD":
            write_reflog(admin, name, reflog)


def start_refs(admin: Path, common_dir: Path, head: str) -> None:
    """`head` is a ref or a commit. Git does not start without a HEAD, and has no command to make an admin folder."""
    is_branch = head.startswith("refs/")
    if not has_reftable(common_dir):
        (admin / "HEAD").write_bytes(os.fsencode(f"ref: {head}\n" if is_branch else f"{head}\n"))
        return
    (admin / "HEAD").write_text("ref: refs/heads/.invalid\n")
    (admin / "reftable").mkdir(exist_ok=True)
    plumb(admin, *(("symbolic-ref",) if is_branch else ("update-ref", "--no-deref")), "HEAD", head)


def _set_aside(admin: Path, common_dir: Path, place: Path) -> None:
    remove_tree(draft := place.with_suffix(".new"))
    shutil.copytree(
        admin, draft, ignore=lambda folder, names: set(names) - set(_REF_PARTS) if folder == str(admin) else ()
    )
    (draft / "refs").mkdir(exist_ok=True)
    (draft / "objects").symlink_to(common_dir / "objects")
    hashing = plumb(common_dir, "rev-parse", "--show-object-format").text
    storage = "refStorage = reftable\n" if has_reftable(admin) else ""
    (draft / "config").write_text(
        f"[core]\nrepositoryFormatVersion = 1\n[extensions]\nobjectFormat = {hashing}\n{storage}"
    )
    draft.rename(place)
