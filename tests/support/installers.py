"""Small projects that real package managers install with no network. Each prints its own value and a dependency's."""

import io
import json
import os
import shlex
import subprocess
import sys
import tarfile
import zipfile
from typing import NamedTuple

from tests.support.git import commit, write

TOOLS = os.path.dirname(sys.executable)  # ./dev test puts uv and pnpm there

# Like every backend's, its editable wheel holds the absolute path of the sources.
BACKEND = """\
import os, zipfile

def build_editable(folder, *_, **__):
    files = {
        "app.pth": os.path.abspath("src"),
        "app-1.dist-info/METADATA": "Metadata-Version: 2.1\\nName: app\\nVersion: 1\\nRequires-Dist: dep\\n",
        "app-1.dist-info/WHEEL": "Wheel-Version: 1.0\\nRoot-Is-Purelib: true\\nTag: py3-none-any\\n",
        "app-1.dist-info/entry_points.txt": "[console_scripts]\\napp = app:main\\n",
        "app-1.dist-info/RECORD": "",
    }
    with zipfile.ZipFile(f"{folder}/app-1-py3-none-any.whl", "w") as wheel:
        for name, content in files.items():
            wheel.writestr(name, content)
    return "app-1-py3-none-any.whl"
"""


class Project(NamedTuple):
    source: str
    template: str
    command: list[str]

    def files_for(self, value):
        return {self.source: self.template % value}


def settings(run, inputs):
    return f"[prepare]\nrun = {json.dumps(run)}\ninputs = {json.dumps(inputs)}\n"


def python_project(repo, installer):
    wheel = io.BytesIO()
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("dep.py", "NAME = 'dep'\n")
        archive.writestr("dep-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: dep\nVersion: 1\n")
        archive.writestr("dep-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        archive.writestr("dep-1.dist-info/RECORD", "")
    python, offline = shlex.quote(sys.executable), "--no-index --find-links wheels --editable ."
    run = {
        "pip": f"{python} -m venv --without-pip .venv && {python} -m pip --isolated --python .venv install {offline}",
        "uv": f"uv venv --allow-existing --offline --python {python} && uv pip install --python .venv {offline}",
    }[installer]
    project = Project("src/app.py", "import dep\ndef main(): print(%r, dep.NAME)\n", [".venv/bin/app"])
    files = {
        ".gitignore": ".venv\n__pycache__\n",
        ".stead.toml": settings(run, ["pyproject.toml", "wheels"]),
        "pyproject.toml": '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n',
        "backend.py": BACKEND,
        "wheels/dep-1-py3-none-any.whl": wheel.getvalue(),
    }
    commit(repo, files | project.files_for("first"))
    return project


def node_project(repo, installer):
    package = io.BytesIO()
    with tarfile.open(fileobj=package, mode="w:gz") as archive:
        for name, text in {"package.json": '{"name":"dep","version":"1.0.0"}', "index.js": "exports.n='dep'"}.items():
            member = tarfile.TarInfo(f"package/{name}")
            member.size = len(text)
            archive.addfile(member, io.BytesIO(text.encode()))
    run, lock, own = {
        "npm": ("npm ci --offline", "npm install --offline --package-lock-only", "file:lib"),
        "pnpm": ("pnpm install --offline --frozen-lockfile", "pnpm install --offline --lockfile-only", "link:lib"),
    }[installer]
    project = Project("lib/value.js", "console.log(%r, require('dep').n)\n", ["node_modules/.bin/app"])
    files = {
        ".gitignore": "node_modules\n",
        ".npmrc": "audit=false\nfund=false\nupdate-notifier=false\n",
        ".stead.toml": settings(run, ["*lock*", "dep.tgz"]),
        "package.json": json.dumps({"name": "root", "dependencies": {"dep": "file:dep.tgz", "lib": own}}),
        "lib/package.json": json.dumps({"name": "lib", "version": "1.0.0", "bin": {"app": "main.js"}}),
        "lib/main.js": "#!/usr/bin/env node\nrequire('./value.js')\n",
        "dep.tgz": package.getvalue(),
    }
    write(repo, files | project.files_for("first"))
    (repo / "lib/main.js").chmod(0o755)
    subprocess.run(lock.split(), cwd=repo, check=True, capture_output=True)
    commit(repo)
    return project


PROJECTS = {"npm": node_project, "pnpm": node_project, "pip": python_project, "uv": python_project}
