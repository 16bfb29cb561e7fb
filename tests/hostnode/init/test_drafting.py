import json
import os
import subprocess

import pytest

from stead.hostnode.activation.settings import read_settings
from stead.hostnode.init.drafting import draft_settings
from stead.hostnode.machine.scripts import script_command
from tests.support.git import commit, git, write
from tests.support.workspace_host import write_script

NEEDY = json.dumps({"dependencies": {"left-pad": "1"}})
VENV = ["python3 -m venv .venv", "echo '*' > .venv/.gitignore"]
PIP = ".venv/bin/python -m pip install"


def drafted(repo, files):
    commit(repo, files)
    draft = draft_settings(repo, repo)
    write(repo, {".stead.toml": draft.text})
    return read_settings(repo), " ".join(draft.notes)


def empty(*names):
    return dict.fromkeys(names, "")


# Each has the files that are inputs, the other files, and the last words of each line of the install.
PROJECTS = {
    "npm": ({"package.json": "\ufeff{}\r\n", **empty("package-lock.json", ".npmrc", ".nvmrc")}, {}, ["npm ci"]),
    "npm with no lock": ({"package.json": NEEDY}, {}, ["npm install --no-package-lock"]),
    "npm workspaces": (
        {"package.json": '{"workspaces": ["apps/*"]}', "apps/a/package.json": NEEDY, "package-lock.json": ""},
        empty("apps/a/package-lock.json", "apps/a/index.js"),
        ["npm ci"],
    ),
    "pnpm workspaces with a patch": (
        {
            "pnpm-workspace.yaml": "packages:\r\n  #\r\n  - 'apps/**'\r\npatchedDependencies:\r\n  a: fix/a@1.patch",
            **dict.fromkeys(["package.json", "apps/x/y/package.json"], "{}"),
            **empty("pnpm-lock.yaml", "fix/a@1.patch"),
        },
        empty("apps/x/y/pnpm-lock.yaml", "package-lock.json"),
        ["pnpm install --frozen-lockfile"],
    ),
    "yarn 1, as declared, with a local package": (
        {
            "package.json": '{"packageManager": "yarn@1.22.22", "dependencies": {"a": "file:./lib"}}',
            "lib/package.json": NEEDY,
            **empty("yarn.lock", "lib/index.js"),
        },
        empty("pnpm-lock.yaml"),
        ["yarn install --frozen-lockfile"],
    ),
    "a later yarn": (
        {"package.json": "{}", "yarn.lock": "#\r\n\r\n__metadata:\r\n", **empty(".yarnrc.yml", ".yarn/patches/a")},
        {},
        ["yarn install --immutable"],
    ),
    "a uv workspace": (
        {
            "pyproject.toml": '[tool.uv.workspace]\nmembers = ["libs/*"]',
            **empty("uv.lock", ".python-version", "libs/a/pyproject.toml"),
        },
        empty("requirements.txt", "libs/a/requirements.txt"),
        ["uv sync --locked --all-packages --compile-bytecode"],
    ),
    "a Poetry package": (
        {"pyproject.toml": '[tool.poetry]\nname = "My-App"', "poetry.lock": ""},
        empty("src/my_app/__init__.py"),
        ["IN_PROJECT=true poetry install"],
    ),
    "a Poetry application": ({"pyproject.toml": "[tool.poetry]", "poetry.lock": ""}, {}, ["poetry install --no-root"]),
    "pip with lists that name each other": (
        {"requirements.txt": "-r pins/a.txt\n", "pins/a.txt": "-c b.txt\n-r ../requirements.txt", "pins/b.txt": ""},
        {"pyproject.toml": "[tool.ruff]", "docs/requirements.txt": ""},
        [*VENV, f"{PIP} -r requirements.txt"],
    ),
    "a pip package": (
        {"pyproject.toml": "[project.optional-dependencies]\ndev = []\ngpu = []"},
        {},
        [*VENV, f"{PIP} -e '.[dev]'"],
    ),
    "a Cargo workspace": (
        empty("Cargo.toml", "Cargo.lock", "crates/a/Cargo.toml", "rust-toolchain.toml", ".cargo/config.toml"),
        empty("crates/a/src/lib.rs"),
        ["cargo fetch --locked"],
    ),
    "a Go workspace, and a module beside it": (
        {"go.work": "use (\n\t./a // first\n)\nuse ./b\n", **empty("a/go.mod", "a/go.sum", "b/go.mod", "c/go.mod")},
        empty("a/testdata/x/go.mod", "d/go.mod", "d/vendor/modules.txt"),
        ["go mod download", "(cd ./c && GOWORK=off go mod download)"],
    ),
    "several in subfolders": (
        {"web/package.json": "{}", **empty("web/yarn.lock", "api/pyproject.toml", "api/uv.lock", ".tool-versions")},
        {"examples/a/package.json": NEEDY},
        ["(cd ./web && yarn install --frozen-lockfile)", "(cd ./api && uv sync --locked --compile-bytecode)"],
    ),
}


@pytest.mark.parametrize(("inputs", "others", "endings"), PROJECTS.values(), ids=PROJECTS)
def test_the_install_and_its_inputs_follow_from_the_files(repo, inputs, others, endings):
    prepare = drafted(repo, inputs | others)[0].prepare
    lines = prepare.run.splitlines()
    assert len(lines) == len(endings) and all(map(str.endswith, lines, endings)), lines
    pathspecs = [f":(glob){pattern}{below}" for pattern in prepare.inputs for below in ("", "/**")]
    assert set(git(repo, "ls-files", "--", *pathspecs).splitlines()) == set(inputs)


def test_an_odd_folder_name_stays_text_and_a_failure_there_stops_the_install(repo, home, tmp_path):
    odd = '-it\'s [a] "$(b)" \\ é'
    settings, _ = drafted(repo, {f"{odd}/package.json": NEEDY, "z/package.json": NEEDY})
    write_script(tmp_path / "bin/npm", "touch ran; exit 3")
    environment = {"PATH": f"{tmp_path}/bin:{os.defpath}"}
    assert subprocess.run(script_command(settings.prepare.run, home), cwd=repo, env=environment).returncode == 3
    assert (repo / odd / "ran").exists() and not (repo / "z/ran").exists()


def test_ignored_settings_files_are_copied_but_no_output_and_none_for_production(repo):
    wanted = [".claude/settings.local.json", ".env", "apps/[id]/.env.local"]
    write(repo, empty(*wanted, ".env.production", ".env.bak", "build/.env", "node_modules/a/.env", "debug.log"))
    settings, notes = drafted(repo, {".gitignore": ".env*\n*.local.json\nbuild/\nnode_modules/\n*.log\n"})
    assert settings.copy == [*wanted[:2], "apps/[[]id]/.env.local"]
    assert "production: .env.production." in notes and settings.prepare is None


def test_what_would_keep_it_from_working_is_noted(repo):
    commit(repo, {"package.json": "{,}", "api/Pipfile.lock": "", "api/pyproject.toml": ""})
    write(repo, {"package-lock.json": ""})
    notes = " ".join(draft_settings(repo, repo).notes)
    for words in ("package.json could not be read", "api/Pipfile.lock", "committed: package-lock", "new: node_modules"):
        assert words in notes


@pytest.mark.parametrize("name", ["requirements.txt", "pyproject.toml", "package.json"])
def test_a_file_that_is_saved_as_utf_16_is_named(repo, name):
    write(repo, {name: "-r base.txt\r\n".encode("utf-16")})
    notes = draft_settings(repo, repo).notes
    assert f"{name} could not be read, so check what follows from it: it is not saved as UTF-8." in notes
