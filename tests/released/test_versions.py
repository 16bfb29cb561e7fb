"""Which on-demand host a desktop replaces."""

import subprocess
import sys

import pytest

from stead.actors.state.host_lock import running_host


def run_as(version, program):
    program = f"import stead.messages.version as v; v.VERSION = {version!r}; import stead; {program}"
    subprocess.run([sys.executable, "-P", "-c", program], stdout=subprocess.PIPE, check=True)


@pytest.mark.parametrize(
    ("host", "desktop", "is_replaced"),
    [
        ("0.2.0.dev0", "0.2.0", True),
        ("0.2.0", "0.2.0.dev0", False),
        ("0.2.0.dev3", "0.2.0rc1", True),
        ("0.9.0", "0.10.0.dev0", True),
        ("custom build", "0.2.0", False),
    ],
)
def test_only_an_older_host_is_replaced(host, desktop, is_replaced, stead, home):
    run_as(host, "stead.serve_on_demand()")
    before = running_host(home)
    run_as(desktop, "desk = stead.DesktopNode.open(); desk.refresh(); desk.close()")
    assert (running_host(home).pid != before.pid) == is_replaced
