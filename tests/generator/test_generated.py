import inspect
import re
from pathlib import Path

import pytest

import stead
from stead.desktopnode.preferences.reading import read_user_settings
from stead.hostnode.activation.settings import read_settings
from stead.hostnode.machine.settings import read_host_settings
from tests.generator import configuration, notes, surface
from tests.generator.files import generated


def test_the_generated_code_and_reference_pages_say_what_the_code_does():
    for path, text in generated():
        assert path.read_text() == text, f"{path.name} is stale. Run: ./dev generate"


def test_every_released_name_is_still_exported():
    assert set(Path(__file__).with_name("names_of_0.1.0.txt").read_text().split()) <= set(stead.__all__)


def test_every_public_method_and_function_has_a_docstring():
    exported = [each for _, each in surface.exports().values()]
    owners = [*surface.namespaces().values(), *filter(surface.is_ours, exported)]
    functions = [
        *filter(inspect.isfunction, exported),
        *(each for owner in owners for each in surface.methods(owner).values()),
    ]
    assert sorted({each.__qualname__ for each in functions if not each.__doc__}) == []


@pytest.mark.parametrize(
    ("file", "read", "tables"),
    [
        (".stead.toml", read_settings, ["land", "prepare"]),
        ("settings.toml", lambda folder: read_user_settings(folder / "settings.toml"), ["agents.NAME"]),
        ("host.toml", read_host_settings, []),
    ],
)
def test_the_reference_has_exactly_the_keys_that_a_settings_file_takes(tmp_path, file, read, tables):
    taken = set()
    for prefix in ["", *(f"{table}." for table in tables)]:
        (tmp_path / file).write_text(f"{prefix}unknown = 1")
        with pytest.raises(stead.BadSettings) as refusal:
            read(tmp_path)
        offered = re.search(r"; (?:there are|an agent has) (.*)\.", refusal.value.message)[1]
        taken |= {prefix + key for key in offered.split(", ")}
    assert {row[0].strip("`") for row in configuration.files()[file]} == taken - set(tables)


def test_the_reference_has_every_variable_but_those_that_stead_passes_to_itself():
    used = {name for source in notes.sources().values() for name in re.findall(r'"(STEAD_\w*[A-Z])"', source)}
    described = {name for verb in ("Reads", "Sets") for names, _ in notes.of_variables(verb) for name in names}
    assert used ^ described == {"STEAD_FALSE", "STEAD_FILTER_FOLDER", "STEAD_SHELL_CD"}
