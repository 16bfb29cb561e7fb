"""Registering a path: a repository, one of its worktrees, or a plain folder."""

import os
import threading
import uuid
from pathlib import Path

import msgspec

from stead.hostnode.git.checkout import Checkout, checkout_at, has_stamp, is_same_file, write_stamp
from stead.hostnode.git.command import git
from stead.hostnode.machine.disk import exists
from stead.hostnode.workspaces.catalog import Catalog
from stead.hostnode.workspaces.identity import rightful_stamp, stamp_anew
from stead.hostnode.workspaces.locating import checkout_around, host_path, main_checkout, verified
from stead.hostnode.workspaces.probing import is_folder
from stead.messages.errors import NotReady, UnknownPath
from stead.messages.hints import pasteable
from stead.messages.kinds import check_id
from stead.messages.status import WorkspaceStatus
from stead.messages.workspace import Origin, Register, Registered, WorkspaceKind, WorkspaceRecord


class Registrar:
    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._records = catalog.records
        self._naming = threading.Lock()  # two paths may lead to one thing, which must get one id

    def register(self, verb: Register) -> Registered:
        path = host_path(verb.path)
        if verb.worktree_folder:
            host_path(verb.worktree_folder)
        if verb.known_id is None:
            workspace_id = self._register_path(path, verb)
        else:
            workspace_id = self._register_known(check_id(verb.known_id), verb.known_kind, path)
        repository_id = self._catalog.record(workspace_id).repository_id
        for member_id in {workspace_id, repository_id} if repository_id and verb.wait else ():
            member = self._catalog.record(member_id)
            if member.status is WorkspaceStatus.READY and member.git is None:
                self._catalog.observer.look_now(member_id)
        return Registered(workspace_id, repository_id)

    def _register_path(self, path: Path, verb: Register) -> str:
        if not exists(path):
            nearest = next(filter(os.path.isdir, path.parents), path)
            raise UnknownPath(f"There is no folder {path} on this host.", hint=pasteable("ls", nearest))
        folder = path if is_folder(path) else path.parent
        checkout = checkout_around(folder)
        if broken_id := self._broken_worktree_around(folder, checkout):
            return broken_id
        if checkout:
            return self._register_checkout(checkout, verb.keep_listed)
        if folder != path:
            raise UnknownPath(f"{path} is a file, not a folder.", hint=pasteable("stead project add", folder))
        if verb.require_git:
            raise UnknownPath(f"{path} is not in a git repository.", hint=pasteable("git init", path))
        return self._register_folder(path)

    def _broken_worktree_around(self, folder: Path, outer: Checkout | None) -> str | None:
        """A worktree that lost its `.git` file must not pass for a part of the repository around it."""
        between = {str(step) for step in (folder, *folder.parents) if not (outer and outer.path.is_relative_to(step))}
        for workspace_id, record in self._records.all().items():
            if record.kind is WorkspaceKind.WORKTREE and record.path in between and record.repository_id:
                self._catalog.survey(record.repository_id)
                if (now := self._records.get(workspace_id)) and now.status is WorkspaceStatus.BROKEN:
                    return workspace_id
        return None

    def _register_known(self, known_id: str, kind: WorkspaceKind, path: Path) -> str:
        checkout = None if kind is WorkspaceKind.DIRECTORY else checkout_at(path)
        if checkout and has_stamp(checkout.admin_dir, known_id):
            self._register_repository(checkout)
        with self._naming:
            if self._records.get(known_id) is None:
                repository_id = known_id if kind is WorkspaceKind.REPOSITORY else None
                missing = WorkspaceRecord(kind, str(path), WorkspaceStatus.MISSING, Origin.REGISTERED, repository_id)
                self._records.put(known_id, missing, scope=known_id)
        self._catalog.survey(self._catalog.repository_id_of(known_id))
        return known_id

    def _register_folder(self, path: Path) -> str:
        record = WorkspaceRecord(WorkspaceKind.DIRECTORY, str(path), WorkspaceStatus.READY, Origin.REGISTERED)
        with self._naming:
            folders = {key: Path(old.path) for key, old in self._records.all().items() if old.kind is record.kind}
            same = (key for key, folder in folders.items() if is_same_file(folder, path))
            if (workspace_id := next(same, None)) is None:
                workspace_id = str(uuid.uuid4())
                self._records.put(workspace_id, record, scope=workspace_id)
        self._catalog.survey(workspace_id)
        return workspace_id

    def _register_checkout(self, checkout: Checkout, keep_listed: bool) -> str:
        repository_id = self._register_repository(checkout)
        if not checkout.is_linked:
            return repository_id
        with self._catalog.surveys_paused(repository_id):
            stamp = rightful_stamp(self._catalog.registry, checkout.admin_dir)
            if stamp is None:
                raise NotReady(f"Git is still making the worktree {checkout.path}.", hint="git worktree list")
            if keep_listed and stamp.origin is Origin.ADOPTED:
                write_stamp(checkout.admin_dir, msgspec.structs.replace(stamp, origin=Origin.REGISTERED))
                self._catalog.survey(repository_id)
        return stamp.id

    def _register_repository(self, member: Checkout) -> str:
        with self._naming:
            stamp = rightful_stamp(self._catalog.registry, member.common_dir)
            record = stamp and self._records.get(stamp.id)
            if not (stamp and record and verified(stamp.id, record)):
                git(member.path, "rev-parse", "--git-dir")  # git's own objections: another owner, an unknown format
                path = str(main_checkout(member).path)
                stamp = stamp or stamp_anew(member.common_dir, Origin.REGISTERED)
                if not self._records.update(stamp.id, path=path):
                    new = WorkspaceRecord(WorkspaceKind.REPOSITORY, path, WorkspaceStatus.READY, stamp.origin, stamp.id)
                    self._records.put(stamp.id, new, scope=stamp.id)
        self._catalog.survey(stamp.id)
        return stamp.id
