"""The verbs by which a task on another host starts from, and is compared with, the desktop's own branches."""

from collections.abc import Callable

from stead.hostnode.creation.bases import Bases
from stead.hostnode.creation.refreshing import BASE_REFRESH_KEY, FETCH_KEY, Refreshes
from stead.hostnode.creation.sent_start import describe_start, lines_of
from stead.hostnode.creation.starting_point import StartingPoint
from stead.hostnode.git.reader import BRANCHES
from stead.hostnode.git.sent_copies import keep_copies, sent_copy
from stead.hostnode.runtime.definition import Call, Then, handles
from stead.hostnode.runtime.keys import REPOSITORY_KEY
from stead.hostnode.transfers.keys import on_its_own
from stead.hostnode.workspaces.catalog import Catalog
from stead.messages.errors import InvalidInput
from stead.messages.starting import Start
from stead.messages.transfers import FindOutdatedLines, FindStart, KeepLines, ReadLines
from stead.messages.workspace import CreateWorktree, WorktreeSpec


class Starts:
    def __init__(
        self, catalog: Catalog, refreshes_of: Callable[[str], Refreshes], usual_base: Callable[[str], str | None]
    ) -> None:
        self._catalog = catalog
        self._refreshes_of = refreshes_of
        self._usual_base = usual_base

    @handles(FindStart, keys=on_its_own)
    def _find(self, verb: FindStart, call: Call) -> Start | Then[Start]:
        repository_id, branch = verb.repository_id, verb.branch and verb.branch.removeprefix(BRANCHES)
        repository, reader = self._catalog.repository(repository_id), self._catalog.repository_reader(repository_id)
        here = self._catalog.checkout(verb.from_id) if verb.from_id else repository
        if here.common_dir != repository.common_dir:
            raise InvalidInput(f"{here.path} is not a worktree of {repository.path}.", hint="stead ls")
        bases = Bases(repository, reader, here)
        spec = WorktreeSpec(repository_id, "", branch, verb.base, from_default_branch=verb.from_default_branch)
        point = StartingPoint(CreateWorktree("", spec, fetch=verb.fetch), repository, reader, bases)
        if branch is None:
            point.fall_back_on(self._usual_base(repository_id))

        def refresh() -> Start | Then[Start]:
            call.stage("fetch")
            point.refresh(self._refreshes_of(repository_id))
            return Then(on_its_own(verb), find)

        def begin() -> Start | Then[Start]:
            return Then((BASE_REFRESH_KEY(repository_id),), refresh) if point.needs_refresh else find()

        def find() -> Start | Then[Start]:
            point.find()
            if point.needs_asking:
                point.ask()
            if branch and point.fall_back_on(self._usual_base(repository_id)):
                return begin()
            return Then((FETCH_KEY(repository_id),), finish) if point.needs_fetch else finish()

        def finish() -> Start:
            if point.needs_fetch:
                point.fetch()
            return describe_start(point, bases, reader, branch)

        return begin()

    @handles(ReadLines, keys=on_its_own)
    def _read(self, verb: ReadLines, call: Call) -> dict[str, str]:
        reader = self._catalog.repository_reader(verb.repository_id)
        return {name: tip for base in verb.bases for name, tip in lines_of(reader, base).items()}

    @handles(FindOutdatedLines, keys=on_its_own)
    def _find_outdated(self, verb: FindOutdatedLines, call: Call) -> list[str]:
        reader = self._catalog.repository_reader(verb.repository_id)
        return [name for name, tip in verb.lines.items() if reader.resolve(sent_copy(name)) not in (None, tip)]

    @handles(KeepLines, keys=lambda verb: [REPOSITORY_KEY(verb.repository_id)])
    def _keep(self, verb: KeepLines, call: Call) -> None:
        keep_copies(self._catalog.repository_reader(verb.repository_id), verb.lines)
