"""The keys that several parts of a host hold. A key that only one part holds is declared there."""

from stead.actors.keys import RESOURCE, SCOPE, KeyType

# Held only while git's list of worktrees or a branch changes. A main checkout's two keys are one.
REPOSITORY_KEY = SCOPE
# Checkouts, hooks and scripts run under this alone.
WORKSPACE_KEY = RESOURCE
REFRESH_KEY = KeyType("refresh")()
