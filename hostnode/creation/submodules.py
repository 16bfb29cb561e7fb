"""Gives a new worktree the submodules that the repository's own checkout has, from its copies where they suffice."""

from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from stead.hostnode.git.checkout import Checkout, checkout_at
from stead.hostnode.git.command import Lane, git, settings_environment

RECEIVED_FILE = "stead-received"  # in a git folder that came from another host

_CLONE_TIMEOUT_S = 1800


def has_submodules(model: Checkout, checkout: Checkout) -> bool:
    may_have_copies = not model.is_bare or (model.admin_dir / RECEIVED_FILE).exists()
    return may_have_copies and (checkout.path / ".gitmodules").is_file()


def populate_submodules(
    model: Checkout, checkout: Checkout, guard: Sequence[int], only: Container[str] | None = None
) -> None:
    if not has_submodules(model, checkout):
        return
    for name, path in declared(checkout.path).items():
        if only is not None and path not in only:
            continue
        source = _models_copy(model, name, path)
        target = checkout.path / path
        # No folder means that sparse patterns leave it out, or that the commit no longer has it.
        if source and target.is_dir() and _is_gitlink(checkout.path, path):
            _populate(checkout, name, path, source, guard)
            if populated := checkout_at(target):
                populate_submodules(source, populated, guard)


def fetch_from_model(model: Checkout, checkout: Checkout, path: str, commit: str) -> None:
    """Into a submodule of `checkout`. A commit that has landed may be in the model's copy, and on no remote yet."""
    name = next((name for name, each in declared(checkout.path).items() if each == path), None)
    if name and (source := _models_copy(model, name, path)) and (inner := checkout_at(checkout.path / path)):
        options = ("--quiet", "--update-shallow", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head")
        allowed = settings_environment({"protocol.file.allow": "always"})
        git(inner.path, "fetch", *options, "--", source.common_dir, commit, lane=Lane.SLOW, env=allowed, ok_codes=None)


def declared(root: Path, blob: str | None = None, env: Mapping[str, str] | None = None) -> dict[str, str]:
    """Each submodule's path by its name, in the checkout's `.gitmodules` or in that blob."""
    source = ("--blob", blob) if blob else ("--file", ".gitmodules")
    listing = git(root, "config", "-z", *source, "--get-regexp", r"^submodule\..*\.path$", env=env, ok_codes=None)
    entries = (entry.partition("\n") for entry in listing.fields)
    return {key.removeprefix("submodule.").removesuffix(".path"): path for key, _, path in entries}


def module_folders(admin_dir: Path, name: str) -> list[Path]:
    """Where git may keep the submodule. None for a name that leads outside, or into another submodule's git folder."""
    parts = name.replace("\\", "/").split("/")
    if "\0" in name or not {"", ".", ".."}.isdisjoint(parts):
        return []
    modules = admin_dir / "modules"
    is_nested = any(modules.joinpath(*parts[:end], "HEAD").exists() for end in range(1, len(parts)))
    return [] if is_nested else [modules / each for each in dict.fromkeys((name, quote(name, safe="")))]


def _models_copy(model: Checkout, name: str, path: str) -> Checkout | None:
    found = checkout_at(model.path / path)
    return found if found and found.path.is_relative_to(model.path) else _received(model, name)


def _received(model: Checkout, name: str) -> Checkout | None:
    """One that came with commits from another host, and that the model has never checked out."""
    for folder in module_folders(model.admin_dir, name):
        if (folder / RECEIVED_FILE).exists() and not (folder / "index").exists():
            return Checkout(folder, folder, folder)
    return None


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
    # A clone of a shallow repository gets only what its refs hold, so the commit may have to be fetched from it.
    update(local, *(() if (source.common_dir / "shallow").exists() else ("--no-fetch",)), required=False)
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
