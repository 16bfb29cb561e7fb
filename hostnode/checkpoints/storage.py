"""One workspace's folder of checkpoints.

`commits/` keeps the user's commits whole, and `objects/` has all that the captures hold beyond those.
"""

from collections.abc import Iterable
from pathlib import Path

from stead.hostnode.checkpoints.loose import LooseObjects
from stead.hostnode.checkpoints.trees import Trees
from stead.hostnode.objects.plumbing import look_up
from stead.hostnode.objects.store import ObjectStore, reading


class Storage:
    def __init__(self, folder: Path, common_dir: Path, name: str, algorithm: str) -> None:
        self.folder = folder
        self.common_dir = common_dir
        self.algorithm = algorithm
        for part in ("objects/pack", "commits/pack"):
            (folder / part).mkdir(mode=0o700, parents=True, exist_ok=True)
        self.commits = ObjectStore(folder / "commits", common_dir, name)
        self.objects = LooseObjects(folder / "objects", common_dir, algorithm, reading(*self.object_folders))
        self.trees = Trees(self.objects)
        self._kept = {tip.oid for tip in self.commits.contents().tips}

    @property
    def object_folders(self) -> list[Path]:
        return [self.folder / "objects", *self.commits.folders]

    @property
    def writing_environment(self) -> dict[str, str]:
        lenders = reading(self.common_dir / "objects", *self.commits.folders)
        return {"GIT_OBJECT_DIRECTORY": str(self.objects.folder), **lenders}

    def keep_commits(self, commits: Iterable[str]) -> None:
        if new := set(commits) - self._kept:
            self.commits.keep(look_up(self.common_dir, new, self.commits.environment).values())
            self._kept |= new
