"""uv, Poetry and pip. Each makes its environment inside the worktree, with the project's own code editable."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import PurePosixPath

from stead.hostnode.creation.ignored import is_environment
from stead.hostnode.init.source_tree import ROOT, Install, SourceTree, is_member, table, texts

_PROJECT = "pyproject.toml"
_MANIFESTS = (_PROJECT, "setup.py", "setup.cfg")
_OTHERS_LOCKS = ("Pipfile.lock", "pdm.lock", "pixi.lock")
_REQUIREMENTS = (
    *("requirements.txt", "requirements-dev.txt", "requirements_dev.txt", "dev-requirements.txt"),
    *("requirements-test.txt", "requirements_test.txt", "test-requirements.txt"),
)
_IN_REQUIREMENTS_FOLDER = ("base.txt", "common.txt", "dev.txt", "development.txt", "local.txt", "test.txt")
_DEVELOPMENT_EXTRAS = ("dev", "test", "tests")
_INHERITED = (".python-version",)
_REFERENCE = re.compile(r"^\s*(?:(-r|-c|--requirement|--constraint)|(-e|--editable)|(?=\.))[\s=]*([^\s\[#;]+)", re.M)
# Left to itself, Poetry installs into whichever environment is active, or into a folder of its own.
_POETRY = "env -u VIRTUAL_ENV -u CONDA_PREFIX POETRY_VIRTUALENVS_CREATE=true POETRY_VIRTUALENVS_IN_PROJECT=true poetry"


def python_installs(tree: SourceTree) -> Iterator[Install]:
    members: dict[PurePosixPath, list[str]] = {}
    listing = (each.parent for each in tree.folders_with(*_IN_REQUIREMENTS_FOLDER) if each.name == "requirements")
    for folder in sorted({*tree.folders_with(_PROJECT, "setup.py", *_REQUIREMENTS), *listing}):
        if folder.name in ("doc", "docs", "requirements") or any(is_member(folder, *each) for each in members.items()):
            continue
        tools = table(tree.toml(folder / _PROJECT), "tool")
        workspace = table(tools, "uv", "workspace")
        patterns = [*texts(workspace.get("members")), *(f"!{each}" for each in texts(workspace.get("exclude")))]
        if tree.has(folder / "uv.lock"):
            install = _uv(tree, folder, is_workspace=bool(patterns))
        elif tree.has(folder / "poetry.lock"):
            install = _poetry(tree, folder)
        elif other := next((name for name in _OTHERS_LOCKS if tree.has(folder / name)), None):
            tree.notes.append(f"Stead does not know the install for {folder / other}. Add it to [prepare].")
            continue
        elif any(above in members for above in folder.parents) and not _requirements(tree, folder):
            continue
        elif "poetry" in tools:
            install = _poetry(tree, folder)
        elif "uv" in tools:
            install = _uv(tree, folder, is_workspace=bool(patterns))
        else:
            install = _pip(tree, folder)
        if install.commands:
            members[folder] = patterns
            yield install


def _uv(tree: SourceTree, folder: PurePosixPath, *, is_workspace: bool) -> Install:
    command = "uv sync" + " --locked" * tree.has(folder / "uv.lock") + " --all-packages" * is_workspace
    command += " --compile-bytecode"  # or each task's first import would compile what it loads
    inputs = [
        *(tree.everywhere(folder, *_MANIFESTS) if is_workspace else tree.inputs(folder, _MANIFESTS)),
        *tree.inputs(folder, ["uv.lock"], (*_INHERITED, "uv.toml")),
    ]
    for source in table(tree.toml(folder / _PROJECT), "tool", "uv", "sources").values():
        inputs += _local_package(tree, folder, table(source).get("path"), table(source).get("editable"))
    return Install("uv", folder, [command], inputs)


def _poetry(tree: SourceTree, folder: PurePosixPath) -> Install:
    project = tree.toml(folder / _PROJECT)
    poetry = table(project, "tool", "poetry")
    module = re.sub(r"[-_.]+", "_", str(table(project, "project").get("name") or poetry.get("name"))).lower()
    places = (folder / parent / name for parent in (".", "src") for name in (module, f"{module}.py"))
    # An application has no package of its own name, and Poetry fails when it looks for one.
    has_package = "packages" in poetry or any(os.path.exists(tree.root / place) for place in places)
    inputs = tree.inputs(folder, (_PROJECT, "poetry.lock", "poetry.toml"), _INHERITED)
    for group in (poetry, *table(poetry, "group").values()):
        for source in table(group, "dependencies").values():
            inputs += _local_package(tree, folder, table(source).get("path"), table(source).get("develop"))
    return Install("poetry", folder, [f"{_POETRY} install" + " --no-root" * (not has_package)], inputs)


def _pip(tree: SourceTree, folder: PurePosixPath) -> Install:
    files, project = _requirements(tree, folder), tree.toml(folder / _PROJECT)
    wanted = [f"-r {name}" for name in files]
    is_package = "build-system" in project or tree.has(folder / "setup.py") or ("project" in project and not files)
    if is_package:
        extras = [name for name in _DEVELOPMENT_EXTRAS if name in table(project, "project", "optional-dependencies")]
        wanted.append("-e " + shlex.quote(f".[{','.join(extras)}]" if extras else "."))
    # With the name that the user's own has, an active one leads commands to the worktree's.
    name = next((each for each in (".venv", "venv", "env") if is_environment(tree.root / folder / each)), ".venv")
    commands = [f"python3 -m venv {name}", f"echo '*' > {name}/.gitignore"]  # as Python itself does from 3.13 on
    # One by one, since a file with hashes allows nothing without them beside it.
    commands += [f"{name}/bin/python -m pip install {each}" for each in wanted]
    inputs = tree.inputs(folder, _MANIFESTS if is_package else (), _INHERITED)
    inputs += [path for file in files for path in _with_references(tree, folder / file, folder, set())]
    return Install("pip", folder, commands if wanted else [], inputs)


def _requirements(tree: SourceTree, folder: PurePosixPath) -> list[str]:
    names = (*_REQUIREMENTS, *(f"requirements/{name}" for name in _IN_REQUIREMENTS_FOLDER))
    return [name for name in names if tree.has(folder / name)]


def _with_references(
    tree: SourceTree, file: PurePosixPath, folder: PurePosixPath, seen: set[PurePosixPath]
) -> list[str]:
    """pip finds another list from the one that names it, and a local package from where it runs."""
    if (file := PurePosixPath(os.path.normpath(file))) in seen:
        return []
    seen.add(file)
    inputs = tree.inputs(ROOT, [str(file)])
    for is_list, is_editable, path in _REFERENCE.findall(tree.text(file)):
        if is_list:
            inputs += _with_references(tree, file.parent / path, folder, seen)
        else:
            inputs += _local_package(tree, folder, path, is_editable)
    return inputs


def _local_package(tree: SourceTree, folder: PurePosixPath, path: object, is_editable: object) -> list[str]:
    """All of it, if the install copies it."""
    if not isinstance(path, str):
        return []
    return tree.inputs(folder, [f"{path}/{name}" for name in _MANIFESTS] if is_editable else [path])
