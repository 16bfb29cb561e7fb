"""A repository's branches, as the mirror has them."""

from stead.desktopnode.sync.rows import MirrorRows
from stead.messages.branch import BRANCH


def branch_tips(rows: MirrorRows, host: str, repository_id: str | None) -> dict[str, str]:
    records = (row.body(BRANCH) for row in rows.of_kind(BRANCH.name, host, repository_id))
    return {branch.name: branch.tip for branch in records if branch}
