"""What each operation tells the campaign."""

from contextlib import suppress
from typing import ClassVar

from stead import HostUnreachable, OutcomeUnknown


class Operation:
    """One is made for each time that it runs: `arrange`, perhaps a kill and `check_interrupted`, the call, `check`."""

    name: ClassVar[str]
    share = 2  # of the kills
    steps: ClassVar = {}  # functions that count as stages, beside those that its verbs report
    excuses = (HostUnreachable, OutcomeUnknown)  # what a call that met a kill may end with

    def __init__(self, life):
        self.life, self.world, self.task, self.site = life, life.world, life.name, life.site
        self.hosts = {"host": self.site}  # the victims among them
        self.call = ()  # a function for the desktop's process, and its arguments

    @staticmethod
    def runs_in(setting):
        return setting.purpose == "daily"

    @property
    def path(self):
        return self.life.site.tasks[self.task]

    def ask(self, function, *args):
        return self.world.ask(function, *args)

    def arrange(self):
        raise NotImplementedError

    def begin(self):
        self.world.desktop.begin(*self.call)

    def has_ended(self, within_s=0):
        return self.world.desktop.has_result(within_s)

    def run(self):
        return self.ask(*self.call)

    def hear_of(self, kill):
        """How the call ended that met the kill. One that was the desktop's own has died with it."""
        if kill.victim != "desktop":
            with suppress(*self.excuses):
                self.world.desktop.result()

    def while_away(self, bring_back):
        """The call has ended, and the victim is still dead."""
        bring_back()

    def check_interrupted(self, kill):
        """All are back and idle, and the call has not been made again."""

    def check(self, result):
        """Also tells the world what to expect from now on, for the audit."""
