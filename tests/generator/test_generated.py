import inspect
from pathlib import Path

import stead
from tests.generator import surface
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
