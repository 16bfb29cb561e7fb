import re
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize("package", ["actors", "desktopnode", "hostnode"])
def test_the_page_shows_the_layers_that_the_folders_are_held_to(package):
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    (contract,) = [each for each in contracts if each.get("containers") == [f"stead.{package}"]]
    table = (ROOT / "CONTRIBUTING.md").read_text().partition(f"| `{package}/` | Holds")[2].partition("\n\n")[0]
    rows = [re.findall(r"`(\w+)(?:/|\.py)`", row.split("|")[1]) for row in table.splitlines()[2:]]
    assert contract["exhaustive"]
    assert [" | ".join(row) for row in rows] == contract["layers"]
