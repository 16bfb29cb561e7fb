"""The hook that git runs after a fast-forward."""

from stead.actors.keys import KeyType
from stead.hostnode.creation.hooks import find_hooks
from stead.hostnode.git.command import Lane, git
from stead.hostnode.landing.holders import checkouts_using
from stead.hostnode.runtime.definition import Call
from stead.hostnode.workspaces.catalog import Catalog

POST_MERGE_KEY = KeyType("post-merge")


def run_post_merge(catalog: Catalog, repository_id: str, branch: str, call: Call) -> list[str]:
    """Wherever the branch is checked out. Returns a note if it failed."""
    repository = catalog.repository(repository_id)
    reader, notes = catalog.reader(repository.common_dir), []
    for checkout in checkouts_using(repository, reader, branch):
        if find_hooks(checkout, reader, "post-merge"):
            call.stage("post-merge")
            hook = ("hook", "run", "--ignore-missing", "post-merge", "--", "0")
            result = git(checkout.path, *hook, lane=Lane.EXTERNAL, ok_codes=None)
            if result.code:
                notes.append(f"The post-merge hook failed with exit code {result.code}. {result.last_words}".strip())
    return notes
