"""Notes the stages that processes pass, and holds whichever comes first to a chosen one.

It works through files, so that a busy node and a user's script can both be held. Run as a program, it passes a stage.
"""

import os
import sys
import time


class Gate:
    def __init__(self, folder):
        self._folder = os.fspath(folder)
        self._log, self._held = f"{folder}/stages", f"{folder}/held"

    def passing(self, stage):
        with open(self._log, "a") as log:
            print(time.time(), stage, file=log)
        try:
            os.rename(self._trap(stage), self._held)
        except FileNotFoundError:
            return
        while self.is_holding():
            time.sleep(0.002)

    def on_stage(self, verb, stage):
        self.passing(f"{verb}: {stage}")

    def command(self, stage):
        """For a shell."""
        return f"'{sys.executable}' -I -S '{__file__}' '{self._folder}' '{stage}'"

    def hold_at(self, stage):
        open(self._trap(stage), "w").close()

    def is_holding(self):
        return os.path.exists(self._held)

    def release(self):
        for name in os.listdir(self._folder):
            if name.startswith("trap "):
                _remove(f"{self._folder}/{name}")
        _remove(self._held)

    def take_stages(self, is_wanted=bool):
        """Those since the last call, in order, each with how long it lasted."""
        starts = {}
        with open(self._log, "a+") as log:
            log.seek(0)
            for line in log:
                moment, _, stage = line.rstrip("\n").partition(" ")
                if is_wanted(stage):
                    starts.setdefault(stage, float(moment))
            log.truncate(0)
        ends = [*starts.values(), time.time()][1:]
        return {stage: max(0, end - start) for (stage, start), end in zip(starts.items(), ends, strict=True)}

    def _trap(self, stage):
        return f"{self._folder}/trap {stage}"


def _remove(file):
    try:  # noqa: SIM105, since a script pays for each import
        os.unlink(file)
    except FileNotFoundError:
        pass


if __name__ == "__main__":
    Gate(sys.argv[1]).passing(sys.argv[2])
