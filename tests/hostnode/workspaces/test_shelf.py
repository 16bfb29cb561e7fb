import pytest

from stead.hostnode.activation.backups import ActivationBackups
from stead.hostnode.workspaces.shelf import Shelf
from tests.support.direct_host import new_id
from tests.support.git import write


@pytest.mark.parametrize("open_in", [lambda folder: Shelf(folder, str), ActivationBackups], ids=["shelf", "backups"])
def test_the_next_host_removes_a_draft_that_a_kill_left_and_keeps_the_record(tmp_path, open_in):
    folder, record = tmp_path / "records", new_id()
    write(folder, {record: "whole", f".{record}.0123abcd": "half"})
    open_in(folder)
    assert [file.name for file in folder.iterdir()] == [record]
