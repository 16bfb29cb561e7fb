"""What shapes an install besides the repository's files: programs, variables, and the user's own settings files.

Only digests leave this module, since a variable may hold a secret.
"""

import hashlib
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

from stead.hostnode.machine.disk import stat_if_there

_PROGRAMS = (
    *("node", "npm", "pnpm", "yarn", "bun", "deno", "python", "python3", "pip", "uv", "poetry"),
    *("cargo", "rustc", "go", "ruby", "bundle", "php", "java", "cc", "c++", "make"),
)
_INSTALLERS_VARIABLE = re.compile(
    r"(ASDF|BUN|BUNDLE|CARGO|CGO|COMPOSER|CONDA|COREPACK|GEM|MISE|NODE|NODENV|NPM_CONFIG|PIP|PKG_CONFIG|PNPM|POETRY"
    r"|PYENV|RBENV|RUSTUP|SETUPTOOLS|UV|VOLTA|YARN)_.*|.*FLAGS|.*_SKIP_.*|GO(ARCH|OS|PATH|PRIVATE|PROXY|TOOLCHAIN|WORK)"
    r"|PYTHON(HOME|OPTIMIZE|PATH)?|CC|CI|CXX|HOME|HUSKY|JAVA_HOME|LD_LIBRARY_PATH|SDKROOT|VIRTUAL_ENV|XDG_CONFIG_HOME",
    re.IGNORECASE,
)
# These differ between two terminals of one user, and an install does not.
_PASSING_VARIABLE = re.compile(r"PATH|PWD|SHLVL|TERM|SSH_.*|STEAD_.*|MISE_SESSION")
_SECRET_VARIABLE = re.compile(r".*(TOKEN|SECRET|PASSWORD).*", re.IGNORECASE)
_KEY_FOR_SECRETS = os.urandom(16)  # never stored, so that no guess at a secret can be checked against a stored digest
_IN_HOME = (
    *(".npmrc", ".yarnrc", ".yarnrc.yml", ".bunfig.toml", ".pip/pip.conf", ".cargo/config.toml", ".bundle/config"),
    *(".tool-versions", ".pyenv/version", ".nodenv/version", ".rbenv/version", ".rustup/settings.toml"),
    *(".volta/tools/user/platform.json", "Library/Application Support/pip/pip.conf", "Library/Preferences/pnpm/rc"),
)
_IN_CONFIG = (
    *("pip/pip.conf", "uv/uv.toml", "uv/.python-version", "pnpm/rc", "pnpm/config.yaml", "pypoetry/config.toml"),
    *("mise/config.toml", "go/env"),
)
_OF_THE_SYSTEM = ("/etc/npmrc", "/etc/pip.conf", "/etc/uv/uv.toml")
_LARGEST_SCRIPT_BYTES = 64_000
_MOST_SCRIPTS = 200


def digest_of_surroundings(script: str, environment: Mapping[str, str], tree: Path) -> str:
    """Paths into the tree are left out: what lies there is the script's own work."""
    search = [
        folder
        for folder in dict.fromkeys(environment.get("PATH", "").split(os.pathsep))
        if os.path.isabs(folder) and not f"{folder}/".startswith(f"{tree}/")
    ]
    words = set(re.findall(r"[\w./+-]+", script))
    names = sorted({*_PROGRAMS, *(word for word in words if "/" not in word and word[0].isalpha())})
    candidates = ([f"{folder}/{name}" for folder in search] for name in names)
    programs = [next(filter(_is_program, paths), "") for paths in candidates]
    programs += sorted(word for word in words if os.path.isabs(word) and _is_program(word))
    home = environment.get("HOME", "")
    config = environment.get("XDG_CONFIG_HOME") or f"{home}/.config"
    files = [*(f"{home}/{name}" for name in _IN_HOME), *(f"{config}/{name}" for name in _IN_CONFIG), *_OF_THE_SYSTEM]
    settings = (name for name in filter(_INSTALLERS_VARIABLE.fullmatch, environment) if not _is_secret(name))
    variables = digest_of_variables(settings, environment, tree)
    return _digest(tree, [variables, *map(_version, (*programs, *files))])


def digest_of_variables(names: Iterable[str], environment: Mapping[str, str], tree: Path) -> str:
    values = [(name, environment.get(name)) for name in sorted(names) if not _PASSING_VARIABLE.fullmatch(name)]
    has_secret = any(value and _is_secret(name) for name, value in values)
    return _digest(tree, [_KEY_FOR_SECRETS, *values] if has_secret else values)


def variables_named(script: str, files: Iterable[Path]) -> list[str]:
    """By the script, or by the files that it read, which may be scripts too."""
    names = set(re.findall(r"\$\{?([A-Za-z_]\w*)", script))
    texts = [script, *map(text_of_script, sorted(files, key=lambda file: len(file.parts))[:_MOST_SCRIPTS])]
    use = re.compile(r"""(?:\$[{(]?|\b(?:env|environ|getenv|ENV)(?:\.get)?[.\[( ]\\?["']?)([A-Z][A-Z0-9_]+)\b""")
    return sorted(names.union(*map(use.findall, texts)))


def text_of_script(file: Path) -> str:
    """Nothing for what cannot be one."""
    with suppress(OSError):
        if file.is_file() and file.stat().st_size <= _LARGEST_SCRIPT_BYTES:
            return "" if "\0" in (text := file.read_text(errors="replace")) else text
    return ""


def _is_secret(name: str) -> bool:
    return bool(_SECRET_VARIABLE.fullmatch(name))


def _is_program(path: str) -> bool:
    return os.access(path, os.X_OK) and os.path.isfile(path)


def _version(path: str) -> tuple[int, ...] | None:
    """The same for every path that leads to the file."""
    with suppress(OSError):
        if found := stat_if_there(path, follow_symlinks=True):
            return found.st_ino, found.st_size, found.st_mtime_ns
    return None


def _digest(salt: Path, facts: object) -> str:
    return hashlib.sha256(ascii((str(salt), facts)).encode()).hexdigest()
