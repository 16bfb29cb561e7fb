"""Finds the conflicts between pairs of sides, and tries a merge only if the paths at which they meet have changed."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

from stead.hostnode.checkpoints.service import Checkpoints
from stead.hostnode.git.checkout import checkout_at
from stead.hostnode.git.command import Lane
from stead.hostnode.git.filters import safe_folder
from stead.hostnode.git.merging_aside import merge_again_if_attributes_differ, place_to_merge
from stead.hostnode.git.profiles import ASKING
from stead.hostnode.git.trial_merge import Trial, trial_merge, trial_merges
from stead.hostnode.review.footprint import Meeting
from stead.hostnode.review.work import Side
from stead.messages.errors import NotReady, SteadError

PairName = tuple[str, str]  # a workspace's id, and another's or a name for its base


class Pair(NamedTuple):
    root: Path  # of the first, whose merge attributes apply between two tasks
    ours: Side
    theirs: Side
    workspace_ids: tuple[str, ...]

    @property
    def needs_attributes_of_base(self) -> bool:
        """A landing would go by those, and they may not be the task's."""
        sides = (self.ours, self.theirs)
        return len(self.workspace_ids) == 1 and any(side.footprint.attributes_files for side in sides)


class Verdict(NamedTuple):
    paths: tuple[str, ...] = ()
    problem: str = ""  # why there may be more


class _Judged(NamedTuple):
    pair: Pair
    basis: object
    verdict: Verdict
    has_failed: bool = False


class Trials:
    """Not thread-safe."""

    def __init__(self, checkpoints: Checkpoints) -> None:
        self._checkpoints = checkpoints
        self._judged: dict[PairName, _Judged] = {}

    def forget_failures(self) -> None:
        self._judged = {name: judged for name, judged in self._judged.items() if not judged.has_failed}

    def judge(self, pairs: Mapping[PairName, Pair]) -> dict[PairName, Verdict]:
        """It remembers these pairs alone."""
        judged: dict[PairName, _Judged] = {}
        untried: defaultdict[Path, list[tuple[PairName, Meeting, object]]] = defaultdict(list)
        for name, pair in pairs.items():
            before = self._judged.get(name)
            if before and before.pair.ours is pair.ours and before.pair.theirs is pair.theirs:
                judged[name] = before
                continue
            ours, theirs = pair.ours, pair.theirs
            meeting = ours.footprint.meeting(theirs.footprint)
            unseen = (ours.unseen | theirs.unseen) & meeting.paths
            basis: object = meeting.state, unseen, ours.start, theirs.start, ours.commits & theirs.commits
            if before and before.basis == basis and not before.has_failed:
                judged[name] = before._replace(pair=pair)
            else:
                untried[pair.root].append((name, meeting, basis))
        for root, waiting in untried.items():
            trials = self._try(root, [pairs[name] for name, _, _ in waiting], [meeting for _, meeting, _ in waiting])
            for (name, meeting, basis), trial in zip(waiting, trials, strict=True):
                verdict = _verdict(pairs[name], meeting, trial)
                judged[name] = _Judged(pairs[name], basis, verdict, has_failed=isinstance(trial, SteadError))
        self._judged = judged
        return {name: each.verdict for name, each in judged.items()}

    def _try(self, root: Path, pairs: list[Pair], meetings: list[Meeting]) -> list[Trial | SteadError]:
        commits = [(pair.ours.commit, pair.theirs.commit) for pair in pairs]
        try:
            environment = self._checkpoints.scratch_environment(*{key for pair in pairs for key in pair.workspace_ids})
            # Nobody has asked to run outside code, as a driver's script there would be.
            if not (checkout := checkout_at((safe := safe_folder(root, "")) or root)):
                raise NotReady(f"{root} is no longer a checkout.")
            settings = self._checkpoints.catalog.reader(checkout.common_dir).settings()
            paths = (path for meeting in meetings for path in meeting.paths)
            with place_to_merge(checkout, settings, paths) as (folder, places):
                trials: list[Trial | SteadError] = [
                    *trial_merges(folder, commits, environment | places, profile=ASKING, lane=Lane.OBSERVE)
                ]
            for number, (pair, trial) in enumerate(zip(pairs, trials, strict=True)):
                if isinstance(trial, Trial) and pair.needs_attributes_of_base and not safe:
                    base, merge = pair.theirs.commit, partial(_merge, pair)
                    trials[number] = merge_again_if_attributes_differ(
                        trial, checkout, settings, base, environment, merge
                    )
            return trials
        except (SteadError, OSError) as error:
            return [SteadError.wrap(error)] * len(pairs)


def _merge(pair: Pair, root: Path, environment: Mapping[str, str]) -> Trial:
    return trial_merge(root, pair.ours.commit, pair.theirs.commit, environment, profile=ASKING, lane=Lane.OBSERVE)


def _verdict(pair: Pair, meeting: Meeting, trial: Trial | SteadError) -> Verdict:
    if isinstance(trial, SteadError):
        return Verdict(problem=f"A trial merge failed: {trial.message}")
    has_one_start = pair.ours.start == pair.theirs.start
    paths = tuple(path for path in trial.conflicts if has_one_start or meeting.explains(path))
    if unseen := (pair.ours.unseen | pair.theirs.unseen) & meeting.paths:
        return Verdict(paths, f"Both sides have changed {min(unseen)!r}, which is left out of checkpoints.")
    return Verdict(paths)
