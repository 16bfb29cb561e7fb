from pathlib import Path

import pytest


@pytest.fixture
def new(desk, project):
    """`new(name)` makes a task, and returns its id and its folder."""

    def make(name="feature", **options):
        task = desk.tasks.create(project.id, name, **options)
        return task.id, Path(desk.workspaces.get(task.workspace_id).path)

    return make
