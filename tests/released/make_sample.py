"""Makes a release's sample: add the release to `RELEASES`, and run `python -m tests.released.make_sample VERSION`.

It takes over a minute, since it waits for the trash to compact. A sample is made once and never changed. Its keys
guard nothing, and its certificates last 30 years.
"""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.released import archive
from tests.released.releases import ROOT, Installation, extract
from tests.support.git import sealed_environment


def main(version):
    if (archive.SAMPLES / f"{version}.json").exists():
        sys.exit(f"{version} has its sample already.")
    archive.MADE_IN.mkdir(mode=0o700)
    try:
        with tempfile.TemporaryDirectory() as scratch:
            release = Installation(Path(scratch, "installed"), extract(version, Path(scratch, "source")))
            environment = sealed_environment(Path(scratch, "user")) | {
                "PATH": os.environ["PATH"],
                "PYTHONPATH": f"{release.folder}{os.pathsep}{ROOT}",
                "STEAD_SPARES": "0",
                "TZ": "UTC",
            }
            with open(Path(environment["HOME"], ".gitconfig"), "a") as settings:
                settings.write("[init]\n    templateDir =\n")  # no sample hooks
            command = [sys.executable, "-P", "-m", "tests.released.sample_story", version]
            subprocess.run(command, env=environment, cwd=scratch, umask=0o022, check=True)
    finally:
        shutil.rmtree(archive.MADE_IN)
    content = archive.content_of(version)
    private = (scratch, ROOT, sys.prefix, sys.base_prefix, f"{Path.home()}/", f"@{socket.gethostname()}")
    if found := [each for each in private if os.fsencode(each) in content]:
        sys.exit(f"Do not commit this sample. It tells of this machine: {found}")


if __name__ == "__main__":
    main(*sys.argv[1:])
