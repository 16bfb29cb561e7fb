"""The arguments that several tools take."""

from typing import Annotated

from pydantic import Field

TaskName = Annotated[str, Field(min_length=1, max_length=1000, description="A task's id, or its exact name.")]
Cursor = Annotated[str | None, Field(max_length=1000, description="The `next_cursor` of the page before.")]
