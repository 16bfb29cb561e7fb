"""`desk.updating`."""

from collections.abc import Callable, Iterable

from msgspec.structs import replace

from stead.desktopnode.catalog.feature import Feature, Foundation
from stead.desktopnode.catalog.views import Workspace
from stead.desktopnode.transfers.crossing import Crossing, Crossings, OnStage, RenumberedBase
from stead.messages.branch import BRANCHES, REMOTES, SENT_COPY
from stead.messages.errors import InvalidInput, UnknownRef
from stead.messages.hints import from_host, pasteable
from stead.messages.lists import require_list
from stead.messages.subjects import LOCAL_HOST
from stead.messages.updating import FetchBases, Kept, ReadBase, SentBase, Update, Updated


class Updating(Feature):
    def __init__(self, foundation: Foundation, crossings: Crossings) -> None:
        super().__init__(foundation)
        self._crossings = crossings

    def update(
        self,
        workspace_id: str,
        *,
        merge: bool = False,
        resolve: bool = False,
        keep_own: Iterable[str] = (),
        keep_base: Iterable[str] = (),
        fetch: bool = True,
        onto: str | None = None,
        on: str | None = None,
        on_stage: Callable[[str], None] | None = None,
    ) -> Updated:
        """Fetches the worktree's base and rebases onto it, or merges it in. Uncommitted work stays as it is.

        A conflict raises `MergeConflict` and changes nothing. With `resolve` it is left in the worktree instead, and
        the result has its `conflicts` and `next_steps`. Once they are solved, the same call goes on from there.
        It then takes the task's whole version of each conflict in `keep_own`, and the base's of each in `keep_base`.

        The base is that of the project's repository on the host `on`: by default this machine's if there is one, and
        else its own. `onto` is a branch there to bring in instead.
        """
        own, base_paths = ([*require_list(each, "What to keep", '["logo.png"]')] for each in (keep_own, keep_base))
        if (kept := Kept(own, base_paths) if own or base_paths else None) and not resolve:
            raise InvalidInput("A side can be kept only while going on from a conflict, with --resolve.", hint="")
        workspace = self._catalog.workspaces.meant_by(workspace_id)
        notes = self.fetch([workspace.id], on=on) if fetch and onto is None else []
        sent, renumbered = None, None
        if on is None and onto is None and (renumbered := self._crossings.renumbered_base(workspace)):
            sent = self._send_renumbered(workspace, renumbered, on_stage)
        elif crossing := self._crossing(workspace, on, onto):
            base = workspace.base if onto is None else BRANCHES + onto
            sent = self._hosts.call(crossing.other.host, ReadBase(crossing.other.repository_id, base))
            if sent:
                crossing.send([*dict.fromkeys(sent.tips.values())], on_stage)
        verb = Update(workspace.id, workspace.id[:8], merge, resolve, sent, onto, kept)
        updated = self._hosts.call(workspace.host, verb, on_stage=on_stage)
        if on is None and onto is None and not renumbered and _found_nothing_on_its_base(workspace, updated):
            self._crossings.require_parent(workspace)
        steps = [*updated.next_steps]
        if steps and workspace.host != LOCAL_HOST:
            editing = pasteable("stead run", verb.name, then=["EDITOR", "FILE"])
            steps[0] = f"{from_host(workspace.host, steps[0])} From here: {editing}"
        named = self._hosts.with_names
        return replace(updated, next_steps=[*map(named, steps)], notes=[*notes, *map(named, updated.notes)])

    def fetch(self, workspace_ids: Iterable[str], *, on: str | None = None) -> list[str]:
        """Fetches these worktrees' bases, each once, for updates without `fetch`. Returns a note on each failure."""
        verbs: dict[tuple[str, str], FetchBases] = {}

        def verb_for(host: str, repository_id: str) -> FetchBases:
            return verbs.setdefault((host, repository_id), FetchBases(repository_id, [], []))

        for workspace_id in require_list(workspace_ids, "`workspace_ids`", "[task.id]"):
            workspace = self._catalog.workspaces.meant_by(workspace_id)
            if crossing := self._crossing(workspace, on):
                verb_for(*crossing.other).bases.append(workspace.base)
            elif workspace.repository_id:
                verb_for(workspace.host, workspace.repository_id).workspace_ids.append(workspace.id)
        sent = [self._hosts.send(host, verb) for (host, _), verb in verbs.items()]
        return [note for each in sent for note in each.result()]

    def _send_renumbered(self, workspace: Workspace, base: RenumberedBase, on_stage: OnStage) -> SentBase:
        """Under the name that the task knows it by."""
        ref = BRANCHES + base.branch
        found = self._hosts.call(base.place.host, ReadBase(base.place.repository_id, ref))
        if not (found and workspace.base and (tip := found.tips.get(ref))):
            raise UnknownRef(f"Its base, now called {base.branch}, is gone from {base.place.host}.", hint="")
        if crossing := self._crossings.to(workspace, base.place.host):
            crossing.send([tip], on_stage)
        return replace(found, tips={workspace.base: tip})

    def _crossing(self, workspace: Workspace, on: str | None, onto: str | None = None) -> Crossing | None:
        """A base that is a commit or a tag stays put."""
        crossing = self._crossings.to_base(workspace, on, onto)
        can_move = onto is not None or workspace.base is None or workspace.base.startswith((BRANCHES, REMOTES))
        return crossing if can_move else None


def _found_nothing_on_its_base(workspace: Workspace, updated: Updated) -> bool:
    """Or on a copy of that, as opposed to a default branch that stands in for it."""
    is_of_base = workspace.base == BRANCHES + updated.base or updated.base.startswith(SENT_COPY)
    return is_of_base and updated.checkpoint is None
