"""A project on this machine whose tasks are on `box`, where the repository has no remote."""

from contextlib import contextmanager

import pytest

from stead import OutcomeUnknown
from tests.support.git import git
from tests.support.landing import Shop


class FarShop(Shop):
    def __init__(self, desk, repo, far_repo):
        super().__init__(desk, repo)
        self.far_repo = far_repo
        self.project = self.desk.projects.clone(self.project.id, "box", far_repo)
        for remote in git(far_repo, "remote").split():
            git(far_repo, "remote", "set-url", remote, far_repo / "nowhere")

    def task(self, name, *commits, host="box", **options):
        return super().task(name, *commits, host=host, **options)

    def id(self, name):
        return self.desk.workspaces.find(name).id

    def pull(self, name, **options):
        return self.desk.pulling.pull(self.id(name), **options)

    @contextmanager
    def replies(self, change):
        """Meanwhile each reply passes through `change(host, verb, reply)`."""
        hosts = self.desk._foundation.hosts
        call = hosts.call
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(hosts, "call", lambda host, verb, **options: change(host, verb, call(host, verb, **options)))
            yield

    def lying(self, verb_type, lie):
        return self.replies(
            lambda host, verb, reply: lie(reply) if host == "box" and isinstance(verb, verb_type) else reply
        )

    @contextmanager
    def cut_after(self, verb_type):
        """The verb is carried out, and its caller never hears of that."""

        def lose(host, verb, reply):
            if isinstance(verb, verb_type):
                raise OutcomeUnknown("The link is cut.")
            return reply

        with self.replies(lose), pytest.raises(OutcomeUnknown):
            yield
