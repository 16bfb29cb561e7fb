"""npm, pnpm and yarn."""

import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from stead.hostnode.init.source_tree import Install, SourceTree, is_member, table, texts

_MANIFEST, _PNPM_WORKSPACE = "package.json", "pnpm-workspace.yaml"
_LOCKS = {"pnpm": ("pnpm-lock.yaml",), "yarn": ("yarn.lock",), "npm": ("npm-shrinkwrap.json", "package-lock.json")}
_OTHERS_LOCKS = ("bun.lock", "bun.lockb", "deno.lock")
_SETTINGS = {
    "npm": ("patches",),
    "pnpm": ("patches", _PNPM_WORKSPACE, ".pnpmfile.cjs", ".pnpmfile.mjs"),
    "yarn": ("patches", ".yarn/patches", ".yarn/plugins", ".yarn/releases"),
}
_INHERITED = (".npmrc", ".yarnrc", ".yarnrc.yml", ".nvmrc", ".node-version")
_DEPENDENCIES = ("dependencies", "devDependencies", "optionalDependencies")
_PNPM_PACKAGES = re.compile(r"^packages:(.*(?:\n(?:[ \t#-].*)?)*)", re.MULTILINE)
_PATCH_FILE = re.compile(r"[\w@./+-]+\.patch\b")


def javascript_installs(tree: SourceTree) -> Iterator[Install]:
    members: dict[PurePosixPath, list[str]] = {}
    for folder in tree.folders_with(_MANIFEST):
        # An install in a member would undo that of the whole workspace.
        if any(is_member(folder, *workspace) for workspace in members.items()):
            continue
        locked = [tool for tool, names in _LOCKS.items() if any(tree.has(folder / name) for name in names)]
        if not locked and any(above in members for above in folder.parents):
            continue
        manifest = tree.json(folder / _MANIFEST)
        members[folder] = _member_patterns(tree, folder)
        declared, _, version = str(manifest.get("packageManager", "")).partition("@")
        if not locked and (other := next((name for name in _OTHERS_LOCKS if tree.has(folder / name)), None)):
            tree.notes.append(f"Stead does not know the install for {folder / other}. Add it to [prepare].")
        elif locked or members[folder] or any(manifest.get(kind) for kind in _DEPENDENCIES):
            usual = "pnpm" if tree.has(folder / _PNPM_WORKSPACE) else "npm"
            tool = declared if declared in _LOCKS else next(iter(locked), usual)
            command = _command(tree, folder, tool, version, is_locked=tool in locked)
            yield Install(tool, folder, [command], _inputs(tree, folder, tool, is_workspace=bool(members[folder])))


def _member_patterns(tree: SourceTree, folder: PurePosixPath) -> list[str]:
    declared = tree.json(folder / _MANIFEST).get("workspaces")
    listed = _PNPM_PACKAGES.search(tree.text(folder / _PNPM_WORKSPACE))
    words = re.findall(r"""[^\s"',\[\]]+""", re.sub("#.*", "", listed[1])) if listed else []
    return [*texts(table(declared).get("packages", declared)), *(word for word in words if word != "-")]


def _command(tree: SourceTree, folder: PurePosixPath, tool: str, version: str, *, is_locked: bool) -> str:
    """None of them writes a lock file, which would show as a change in every worktree."""
    if tool == "npm":
        return "npm ci" if is_locked else "npm install --no-package-lock"
    if tool == "pnpm":
        return "pnpm install --frozen-lockfile" if is_locked else "pnpm install --no-lockfile"
    if is_locked:
        is_classic = "\n__metadata:" not in tree.text(folder / "yarn.lock")
        return "yarn install --frozen-lockfile" if is_classic else "yarn install --immutable"
    return "yarn install --no-lockfile" if version.startswith("1.") else "yarn install"  # later ones must write it


def _inputs(tree: SourceTree, folder: PurePosixPath, tool: str, *, is_workspace: bool) -> list[str]:
    manifests = tree.below(folder, _MANIFEST) if is_workspace else [folder / _MANIFEST]
    patches = _PATCH_FILE.findall(tree.text(folder / _MANIFEST) + tree.text(folder / _PNPM_WORKSPACE))
    own = tree.inputs(folder, (*_LOCKS[tool], *_SETTINGS[tool]), _INHERITED)
    elsewhere = [path for path in tree.inputs(folder, patches) if not path.startswith(tuple(own))]
    listed = tree.everywhere(folder, _MANIFEST) if is_workspace else tree.inputs(folder, [_MANIFEST])
    return [*listed, *own, *elsewhere, *(path for each in manifests for path in _local_packages(tree, each))]


def _local_packages(tree: SourceTree, manifest: PurePosixPath) -> list[str]:
    """An install may copy these, where it only links a member."""
    sources = (source for kind in _DEPENDENCIES for source in table(tree.json(manifest), kind).values())
    return tree.inputs(manifest.parent, (each[5:] for each in texts([*sources]) if each.startswith("file:")))
