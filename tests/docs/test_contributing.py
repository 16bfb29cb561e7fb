"""Follows the contributor's page in a copy of the source."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys

import pytest

from tests.generator.files import ROOT

PROGRAM = """
import asyncio
from stead import AsyncDesktopNode, DesktopNode, Load

async def ask() -> Load:
    async with AsyncDesktopNode.open() as desk:
        return await desk.hosts.load("local")

with DesktopNode.open() as desk:
    for load in (desk.hosts.load("local"), asyncio.run(ask())):
        print(isinstance(load, Load) and load.last_minute >= 0)
"""


def merge(block, path):
    """Goes by syntax, never by lines: imports and constants go on top, a class gains members, the rest goes last."""
    module = ast.parse(path.read_text())
    classes = {node.name: node for node in module.body if isinstance(node, ast.ClassDef)}
    for node in ast.parse(block).body:
        if isinstance(node, ast.Import | ast.ImportFrom | ast.Assign):
            imports = [index for index, each in enumerate(module.body) if isinstance(each, ast.Import | ast.ImportFrom)]
            module.body.insert(imports[-1] + 1, node)
        elif isinstance(node, ast.ClassDef) and node.name in classes:
            classes[node.name].body += node.body
        else:
            module.body.append(node)
    path.write_text(ast.unparse(module))


@pytest.fixture
def copy(tmp_path, monkeypatch):
    copy = tmp_path / "clone"
    for name in ("actors", "desktopnode", "hostnode", "messages", "src", "docs", "tests/generator"):
        shutil.copytree(ROOT / name, copy / name, symlinks=True, ignore=shutil.ignore_patterns("*.egg-info"))
    for name in ("pyproject.toml", "tests/__init__.py"):
        shutil.copy(ROOT / name, copy / name)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(copy / "src"), str(copy)]))
    return copy


def test_the_example_adds_a_verb_from_message_to_command(copy, stead):
    def python(*arguments):
        done = subprocess.run([sys.executable, *arguments], cwd=copy, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    page = (ROOT / "CONTRIBUTING.md").read_text()
    blocks = re.findall(r"`([\w/]+\.py)`:\n\n```python\n(.*?)```", page, re.DOTALL)
    assert len(blocks) == page.count("```python")
    for name, block in blocks:
        merge(block, copy / name)
    python("-m", "tests.generator")

    assert float(stead("host", "load", "local").stdout) >= 0
    assert json.loads(stead("host", "load", "local", "--json").stdout)["last_minute"] >= 0
    assert stead("complete", "fish", "stead host load lo").stdout == "local\n"
    assert python("-P", "-c", PROGRAM) == "True\nTrue\n"
    assert "`load(name: str) -> Load`" in (copy / "docs/api.md").read_text()
    assert "stead host load HOST" in (copy / "docs/commands.md").read_text()


def test_a_new_module_of_commands_takes_its_place_in_the_help(copy, stead):
    (copy / "desktopnode/apps/cli/greeting.py").write_text(
        "from stead.desktopnode.apps.cli.declaring import Commands\n"
        "app = Commands()\n"
        "@app.command()\n"
        "def greet() -> None:\n"
        "    'Say hello.'\n"
        "    print('hello')\n"
    )
    subprocess.run([sys.executable, "-m", "tests.generator"], cwd=copy, check=True)
    assert stead("greet").stdout == "hello\n"
    assert stead("--help").stdout.partition("Other:")[2].split()[0] == "greet"
    assert stead("complete", "fish", "stead gr").stdout == "greet\n"
