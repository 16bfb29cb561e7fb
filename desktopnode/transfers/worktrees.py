"""Brings all that a new worktree needs from its original's host to another."""

from typing import NamedTuple

from msgspec.structs import replace

from stead.desktopnode.catalog.projects import ProjectRepository
from stead.desktopnode.catalog.views import Workspace
from stead.desktopnode.hosts.connector import HostConnector
from stead.desktopnode.hosts.streams import OnProgress
from stead.desktopnode.transfers.commits import Shipment
from stead.messages.moving import Departure, PackWorktree
from stead.messages.stream import Upload
from stead.messages.transfers import StoreAddress

_INLINE_BYTES = 16 * 1024  # which any link carries in one message


class SentWorktree(NamedTuple):
    departure: Departure
    parcel: bytes | Upload


def send_worktree(
    hosts: HostConnector,
    source: Workspace,
    target: ProjectRepository,
    verb: PackWorktree,
    on_progress: OnProgress | None,
) -> SentWorktree:
    packing = hosts.send(source.host, verb)
    shipment = Shipment(hosts, source.host, target.host, on_progress)
    sender, receiver = StoreAddress(source.repository_id or ""), StoreAddress(target.workspace_id)
    # The commits travel while the source scans its files. A copy may be of an earlier state, so it waits.
    head = [source.git.head] if source.git and source.git.head and verb.task_id else []
    if head:
        shipment.send(sender, receiver, head)
    departure = packing.result()
    with shipment.releasing(departure.parcel, departure.large_files):
        if departure.large_files:
            shipment.send_large_files(sender, receiver, departure.large_files)
        for submodule in departure.submodules:
            names = submodule.names
            shipment.send(replace(sender, submodules=names), replace(receiver, submodules=names), submodule.commits)
        if departure.commits != head:
            shipment.send(sender, receiver, departure.commits)
    parcel = departure.parcel
    if parcel.inline is not None and parcel.size <= _INLINE_BYTES:
        return SentWorktree(departure, parcel.inline)
    return SentWorktree(departure, shipment.relay(parcel, receiver))
