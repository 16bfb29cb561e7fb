import re
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_each_test_that_the_guarantees_name_exists():
    named = set(re.findall(r"`(test_\w+)`", (ROOT / "docs/guarantees.md").read_text()))
    sources = "\n".join(file.read_text() for file in ROOT.glob("tests/**/test_*.py"))
    assert named
    assert named - set(re.findall(r"^def (test_\w+)", sources, re.MULTILINE)) == set()
