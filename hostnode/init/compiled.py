"""Cargo and Go. Their builds depend on every source file, so only the download is done ahead of time."""

import os
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from stead.hostnode.init.source_tree import Install, SourceTree

_CARGO_INHERITED = (".cargo/config.toml", ".cargo/config", "rust-toolchain.toml", "rust-toolchain")
_GO_USE = re.compile(r"^\s*use\s*(\([^)]*\)|\S+)", re.MULTILINE)


def cargo_installs(tree: SourceTree) -> Iterator[Install]:
    outer: list[PurePosixPath] = []
    for folder in tree.folders_with("Cargo.toml"):
        if (is_locked := tree.has(folder / "Cargo.lock")) or not any(map(folder.is_relative_to, outer)):
            outer.append(folder)
            inputs = [
                *tree.everywhere(folder, "Cargo.toml"),
                *tree.inputs(folder, ["Cargo.lock"], _CARGO_INHERITED),
            ]
            yield Install("cargo", folder, ["cargo fetch" + " --locked" * is_locked], inputs)


def go_installs(tree: SourceTree) -> Iterator[Install]:
    used = {folder: _modules_used(tree, folder) for folder in tree.folders_with("go.work")}
    for folder, modules in used.items():
        names = ["go.work", "go.work.sum"]
        inputs = [path for each in modules for path in tree.inputs(each, ["go.mod", "go.sum"])]
        if not tree.has(folder / "vendor/modules.txt"):
            yield Install("go", folder, ["go mod download"], [*tree.inputs(folder, names, [".go-version"]), *inputs])
    for folder in tree.folders_with("go.mod"):
        if not (any(folder in modules for modules in used.values()) or tree.has(folder / "vendor/modules.txt")):
            alone = "GOWORK=off " if any(map(folder.is_relative_to, used)) else ""
            inputs = tree.inputs(folder, ["go.mod", "go.sum"], [".go-version"])
            yield Install("go", folder, [f"{alone}go mod download"], inputs)


def _modules_used(tree: SourceTree, folder: PurePosixPath) -> list[PurePosixPath]:
    directives = _GO_USE.findall(re.sub("//.*", "", tree.text(folder / "go.work")))
    words = (word.strip('"') for each in directives for word in each.strip("()").split())
    return [PurePosixPath(os.path.normpath(folder / word)) for word in words]
