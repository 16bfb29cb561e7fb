import ast
import importlib
import itertools
from pathlib import Path

import pytest

import stead
from stead import InvalidTransition, Severity, SteadError, WorkspaceStatus, worst
from stead.messages.errors import Failure
from stead.messages.status import STATUS_SETS, WORKSPACE_STATUSES


@pytest.mark.parametrize("statuses", STATUS_SETS, ids=lambda statuses: statuses.name)
def test_every_status_has_a_row_and_moves_only_within_its_set(statuses):
    members = set(type(next(iter(statuses.table))))
    assert set(statuses.table) == members
    assert all(targets <= members - {status} for status, (_, targets) in statuses.table.items())


def test_a_move_outside_the_table_is_refused():
    with pytest.raises(InvalidTransition, match="ready cannot become creating"):
        WORKSPACE_STATUSES.move(WorkspaceStatus.READY, WorkspaceStatus.CREATING)


def test_the_fold_gives_the_worst_in_any_order():
    statuses = [WorkspaceStatus.READY, WorkspaceStatus.MISSING, WorkspaceStatus.CREATING]
    assert {WORKSPACE_STATUSES.fold(order) for order in itertools.permutations(statuses)} == {Severity.WARNING}
    assert worst([]) is Severity.OK


def test_each_error_is_public_and_crosses_the_wire_as_its_own_type():
    for error_type in SteadError.by_code.values():
        arrived = SteadError.from_failure(error_type("why", hint="try", stage="then").to_failure())
        assert (arrived.message, arrived.hint, arrived.stage) == ("why", "try", "then")
        assert type(arrived) is getattr(stead, error_type.__name__)


def test_a_newer_hosts_error_code_still_arrives():
    assert SteadError.from_failure(Failure("from-the-future", "why")).code == "from-the-future"


def test_a_very_long_message_keeps_both_ends():
    message = SteadError("first " + "x" * 10**6 + " last").to_failure().message
    assert message.startswith("first") and message.endswith("last") and len(message) < 5000


def test_type_checkers_and_programs_see_the_same_public_names():
    stub = ast.parse(Path(stead.__file__).with_suffix(".pyi").read_text())
    typed = {alias.name: node.module for node in stub.body if isinstance(node, ast.ImportFrom) for alias in node.names}
    whole = importlib.import_module(typed.pop("*"))
    defined = [name for name, each in vars(whole).items() if getattr(each, "__module__", None) == whole.__name__]
    typed |= {name: whole.__name__ for name in defined if not name.startswith("_")}
    assert sorted(typed) == stead.__all__
    for name, module in typed.items():
        assert getattr(stead, name) is getattr(importlib.import_module(module), name)
