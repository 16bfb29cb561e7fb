import os
import sys
from pathlib import Path

import pytest

from stead.desktopnode.preferences.agents import shipped_agents

STAND_IN = Path(__file__).parents[2] / "support" / "stand_in_agent.py"


@pytest.fixture(autouse=True)
def stand_ins(sealed, tmp_path, home):
    """They are named by their paths, so that a real agent on PATH is never run."""
    lines = []
    for name, agent in shipped_agents().items():
        (program := tmp_path / name).write_text(f'#!/bin/sh\nexec {sys.executable} -IS {STAND_IN} {name} "$@"\n')
        program.chmod(0o700)
        lines.append(f"[agents.{name}]")
        for key in ("command", "resume", "unattended"):
            lines.append(f"{key} = {[str(program), *getattr(agent, key)[1:]]}")
    os.makedirs(home, 0o700, exist_ok=True)
    (home / "settings.toml").write_text("\n".join(["default_agent = 'codex'", *lines]))
