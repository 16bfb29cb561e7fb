import re

import typer

from stead.desktopnode.apps.cli.catalog import COMMANDS, HIDDEN, build_app
from tests.generator.files import ROOT
from tests.generator.reference import leaf_commands

DOCS = ROOT / "docs"
MANUAL = [ROOT / "README.md", *sorted(DOCS.glob("*.md"))]
PAGES = [*MANUAL, ROOT / "CONTRIBUTING.md", ROOT / "tests/README.md"]


def anchors(page):
    """As GitHub derives them from the headings."""
    prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    headings = re.findall(r"^#+ (.*)", prose, re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def leads_somewhere(page, link):
    file, _, anchor = link.partition("#")
    target = page.parent / (file or page.name)
    return target.exists() and (not anchor or anchor in anchors(target))


def test_every_link_leads_to_a_file_and_its_heading_and_the_readme_lists_every_page():
    links = {page: re.findall(r"\]\((?!https?:)([^)]+)", page.read_text()) for page in MANUAL}
    assert [(page.name, link) for page in links for link in links[page] if not leads_somewhere(page, link)] == []
    assert {f"docs/{page.name}" for page in MANUAL[1:]} <= set(links[ROOT / "README.md"])


def test_every_command_and_option_that_the_manual_shows_exists():
    root = typer.main.get_command(build_app())
    known = {tuple(words): command for words, command in leaf_commands(root, [])}
    known |= {(name,): group for name, group in root.commands.items()}
    for page in MANUAL:
        for line in re.findall(r"(?:`|^\s*|\$ |\./dev run )stead ([a-z][^`\n|#]*)", page.read_text(), re.MULTILINE):
            words = re.sub("'[^']*'", "TEXT", line).partition(" -- ")[0].partition("&&")[0].split()
            command = known.get(tuple(words[:2])) or known.get(tuple(words[:1]))
            assert command, f"{page.name}: stead {line}"
            options = {name for each in command.params for name in (*each.opts, *each.secondary_opts)} | {"--help"}
            assert {word for word in words if re.fullmatch(r"--[a-z-]+", word)} <= options, f"{page.name}: stead {line}"


def test_every_test_that_the_manual_names_exists():
    defined = {name for file in ROOT.glob("tests/**/*.py") for name in re.findall(r"def (test_\w+)", file.read_text())}
    named = {name for page in PAGES for name in re.findall(r"\b(test_\w+)\b(?!\.py)", page.read_text())}
    assert named and named - defined == set()


def test_every_command_takes_json_and_is_found_in_the_module_that_the_entry_point_loads():
    for module, names in COMMANDS.items():
        group = typer.main.get_command(build_app([module]))
        assert sorted(group.commands) == sorted(names)
        for words, command in leaf_commands(group, []):
            assert any("--json" in each.opts for each in command.params), words


def test_the_help_has_each_command_once_under_its_job_and_fits_80_columns(stead):
    text = stead("--help", env={"COLUMNS": "80"}).stdout
    listed = re.findall(r"^  ([a-z][a-z-]*)  +[A-Z]", text, re.MULTILINE)
    assert listed[:4] == ["new", "ls", "diff", "land"]
    assert sorted(listed + HIDDEN) == sorted(name for names in COMMANDS.values() for name in names)
    assert "Every day:" in text
    assert "Other:" not in text, "give the new command a place in help_sections.py"
    assert max(map(len, text.splitlines())) <= 80
