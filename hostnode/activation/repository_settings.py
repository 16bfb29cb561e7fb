"""What a repository's settings mean for work that comes before a worktree: its base, and prepare in a spare."""

from contextlib import suppress
from functools import partial
from pathlib import Path

from stead.hostnode.activation.copying import files_to_copy
from stead.hostnode.activation.lifecycle import Lifecycle
from stead.hostnode.activation.located import locate
from stead.hostnode.activation.settings import SETTINGS_FILE, read_settings
from stead.hostnode.git.outside import OutsideCode
from stead.hostnode.machine.scripts import script_command
from stead.hostnode.spares.preparation import Job
from stead.hostnode.workspaces.catalog import Catalog
from stead.messages.activation import PREPARE, SETUP
from stead.messages.errors import BadSettings


class RepositorySettings:
    """A mistake in the file counts as no setting here. The new worktree's activation reports it."""

    settings_file = SETTINGS_FILE

    def __init__(self, catalog: Catalog, lifecycle: Lifecycle) -> None:
        self._catalog = catalog
        self._lifecycle = lifecycle

    def usual_base(self, repository_id: str) -> str | None:
        with suppress(BadSettings):
            repository = locate(self._catalog, repository_id)
            return read_settings(repository.model() or repository.path).base
        return None

    def job(self, repository_id: str, tree: Path, place: Path | None = None) -> Job | None:
        repository = locate(self._catalog, repository_id)
        model = repository.model()
        try:
            settings = read_settings(tree, model or repository.path)
        except BadSettings:
            return None
        if settings.prepare is None:
            return None
        script = self._lifecycle.approvals.review(repository_id, settings.scripts)[PREPARE]
        if not script.trusted:
            return None
        return Job(
            script.text,
            script.digest,
            settings.prepare.inputs,
            partial(script_command, script.text, self._catalog.home),
            self._lifecycle.prepare_environment(repository._replace(path=place or tree)),
            lambda: files_to_copy(model, tree, settings.copy) if model else [],
        )

    def setup_script(self, repository_id: str, tree: Path) -> str:
        with suppress(BadSettings):
            repository = locate(self._catalog, repository_id)
            return read_settings(tree, repository.model() or repository.path).scripts.get(SETUP, "")
        return ""

    def is_own(self, repository_id: str, base: str, commit: str) -> bool:
        reader = self._catalog.repository_reader(repository_id)
        return OutsideCode(reader).source_of(base or commit, commit) is None
