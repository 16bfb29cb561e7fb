"""Gives a new worktree the submodules that the repository's own checkout has, from its copies where they suffice."""

from collections.abc import Container, Sequence
from pathlib import Path
from urllib.parse import quote

from stead.hostnode.git.checkout import Checkout, checkout_at
from stead.hostnode.git.command import Lane, git, settings_environment

_CLONE_TIMEOUT_S = 1800


def has_submodules(model: Checkout, checkout: Checkout) -> bool:
    return not model.is_bare and (checkout.path / ".gitmodules").is_file()


def populate_submodules(
    model: Checkout, checkout: Checkout, guard: Sequence[int], only: Container[str] | None = None
) -> None:
    if not has_submodules(model, checkout):
        return
    for name, path in _declared(checkout.path).items():
        if only is not None and path not in only:
            continue
        source = checkout_at(model.path / path)
        target = checkout.path / path
        # No folder means that sparse patterns leave it out, or that the commit no longer has it.
        if source and source.path.is_relative_to(model.path) and target.is_dir() and _is_gitlink(checkout.path, path):
            _populate(checkout, name, path, source, guard)
            if populated := checkout_at(target):
                populate_submodules(source, populated, guard)


def _declared(root: Path) -> dict[str, str]:
    listing = git(
        root, "config", "-z", "--file", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$", ok_codes=None
    )
    entries = (entry.partition("\n") for entry in listing.fields)
    return {key.removeprefix("submodule.").removesuffix(".path"): path for key, _, path in entries}


def _is_gitlink(root: Path, path: str) -> bool:
    listing = git(root, "ls-files", "--stage", "--", f":(literal){path}", ok_codes=None)
    return listing.stdout.startswith(b"160000 ")


def _populate(checkout: Checkout, name: str, path: str, source: Checkout, guard: Sequence[int]) -> None:
    root = checkout.path
    # Only `extensions.submodulePathConfig` heeds this. The stored value is right for the main checkout alone.
    own_place = {f"submodule.{name}.gitdir": str(checkout.admin_dir / "modules" / quote(name, safe=""))}

    def update(settings: dict[str, str], *options: str, required: bool) -> None:
        git(
            root,
            *("submodule", "--quiet", "update", "--checkout", *options, "--", f":(literal){path}"),
            lane=Lane.EXTERNAL,
            env=settings_environment(own_place | settings),
            ok_codes=(0,) if required else None,
            timeout_s=_CLONE_TIMEOUT_S,
            pass_fds=guard,
        )

    git(root, "submodule", "--quiet", "init", "--", f":(literal){path}")
    url = git(root, "config", f"submodule.{name}.url").text
    # Git forbids local URLs because a repository could name one. This one is not the repository's choice.
    local = {f"submodule.{name}.url": str(source.common_dir), "protocol.file.allow": "always"}
    update(local, "--no-fetch", required=False)
    clone = checkout_at(root / path)
    if clone and git(clone.path, "config", "remote.origin.url", ok_codes=None).text == str(source.common_dir):
        # The clone took the source's local branches for its remote's, which would make unpushed work look pushed.
        copy_remotes = (
            "fetch",
            "--quiet",
            "--prune",
            "--update-shallow",
            "--no-recurse-submodules",
            "--no-write-fetch-head",
        )
        git(clone.path, *copy_remotes, "--", source.common_dir, "+refs/remotes/origin/*:refs/remotes/origin/*")
        git(clone.path, "config", "--", "remote.origin.url", url)
    # Without an index, no checkout has happened there yet, and only force makes git try again.
    never_checked_out = clone is not None and not (clone.admin_dir / "index").exists()
    update({}, *(("--force",) if never_checked_out else ()), required=True)
