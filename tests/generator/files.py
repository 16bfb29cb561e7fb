"""Which files are generated, and what each should hold."""

import importlib
import subprocess
import sys

import stead
from stead.desktopnode.apps.cli.catalog import build_app
from tests.generator import code, configuration, reference
from tests.generator.notes import ROOT

NOTICE = "The rest is generated from the code by `./dev generate`."


def ruff(path, source, *action):
    command = [sys.executable, "-m", "ruff", *action, "--quiet", "--stdin-filename", path]
    return subprocess.run(command, input=source, stdout=subprocess.PIPE, text=True, cwd=ROOT, check=True).stdout


def continued(name, rest):
    """The file's path, and its text with all that follows the notice replaced."""
    path = ROOT / name
    before, notice, _ = path.read_text().partition(NOTICE)
    assert notice, f"{name} has lost the line that says: {NOTICE}"
    if path.suffix == ".md":
        return path, f"{before}{NOTICE} -->\n\n{rest}"
    return path, ruff(path, ruff(path, f"{before}{NOTICE}\n{rest}", "check", "--select=I", "--fix-only"), "format")


def generated():
    """Yields each path with its text. A later one imports earlier ones, so each must be current before the next."""
    yield continued("desktopnode/asynchronous/namespaces.py", code.async_twin())
    yield continued("src/stead/__init__.py", code.lazy_names())
    yield continued("src/stead/__init__.pyi", code.stub())
    yield continued("docs/api.md", reference.api())
    yield continued("docs/statuses.md", reference.statuses())
    yield continued("docs/configuration.md", configuration.page())
    importlib.reload(stead)  # the commands import from it
    modules = code.command_modules()
    yield continued("desktopnode/apps/cli/catalog.py", code.command_catalog(modules))
    yield continued("docs/commands.md", reference.commands(build_app(modules)))
