"""Commits on their way from one host's repository to another's. What a host answers may be a lie, so all is bounded."""

from enum import StrEnum
from typing import Annotated

import msgspec

from stead.messages.kinds import Query, Verb
from stead.messages.starting import MAX_COMMITS, ObjectId, Start, Tips
from stead.messages.stream import Digest, Size, StreamOffer, Upload

MAX_LARGE_FILES = 4000  # named in one message
MAX_LISTING_BYTES = 64 * 2**20  # of a repository's refs, or of the ids of its LFS objects
#: Limit: Submodules that travel between hosts.
MAX_SUBMODULES = 1000
#: Limit: How deep those submodules may be nested.
MAX_NESTING = 8

ObjectIds = Annotated[list[ObjectId], msgspec.Meta(max_length=MAX_COMMITS)]
ObjectFormat = Annotated[str, msgspec.Meta(pattern=r"^sha(1|256)\Z")]
LargeFileIds = Annotated[list[Digest], msgspec.Meta(max_length=MAX_LARGE_FILES)]


class StoreAddress(msgspec.Struct, frozen=True):
    """A repository or a clone that is under way, or a submodule of either."""

    repository_id: str = ""
    clone_path: str = ""
    project_id: str = ""  # of the clone, so that no other goes on from what this one began
    submodules: Annotated[tuple[str, ...], msgspec.Meta(max_length=MAX_NESTING)] = ()  # names, outermost first


class Sample(msgspec.Struct, frozen=True):
    object_format: ObjectFormat
    commits: ObjectIds  # that the receiver may have too
    has_more_than_git: bool = False  # LFS objects or submodules


class SampleHistory(Query[Sample], frozen=True):
    verb = "transfer.sample"
    store: StoreAddress
    tips: ObjectIds


class Lack(msgspec.Struct, frozen=True):
    tips: ObjectIds  # that it does not have whole
    known: ObjectIds = []  # commits that it has whole
    shallow: ObjectIds = []
    is_partial: bool = False
    is_new: bool = False  # it awaits a layout


class FindLack(Verb[Lack], frozen=True):
    """Begins a submodule or a clone that is not there yet."""

    verb = "transfer.lack"
    store: StoreAddress
    tips: ObjectIds
    sample: Sample


class Remote(msgspec.Struct, frozen=True):
    name: str
    urls: list[str]
    push_urls: list[str]
    refspecs: list[str]


class Layout(msgspec.Struct, frozen=True):
    """All that a new repository gets beside its objects."""

    branch: str | None  # for HEAD; None to detach it
    head: ObjectId | None
    upstream: tuple[str, str] | None  # the branch's remote, and its full name there
    refs: dict[str, ObjectId]  # tags, and the copies of remotes' branches
    remote_heads: dict[str, str]  # each remote's default branch
    remotes: Annotated[list[Remote], msgspec.Meta(max_length=1000)]


class Submodule(msgspec.Struct, frozen=True):
    name: str
    commits: ObjectIds


class Cargo(msgspec.Struct, frozen=True):
    pack: StreamOffer | None
    shallow: ObjectIds  # where the sender's history ends
    layout: StreamOffer | None
    large_files: (
        StreamOffer | None
    )  # the ids of the LFS objects that the commits need and the sender has, 32 bytes each
    submodules: Annotated[list[Submodule], msgspec.Meta(max_length=MAX_SUBMODULES)]


class PackCommits(Verb[Cargo], frozen=True):
    verb = "transfer.pack"
    store: StoreAddress
    tips: ObjectIds
    lack: Lack


class TakeCommits(Verb[list[str]], frozen=True):
    """Changes no ref, except that a new repository gets its first. Returns notes on what it left out."""

    verb = "transfer.take"
    store: StoreAddress
    tips: ObjectIds
    pack: Upload | None
    shallow: ObjectIds
    layout: Upload | None = None
    is_arriving: bool = False  # the pack is checked as it comes, and the verb fails if it stalls


class FindLackedLargeFiles(Query[LargeFileIds], frozen=True):
    verb = "transfer.lfs-lack"
    store: StoreAddress
    ids: LargeFileIds


class LargeFiles(msgspec.Struct, frozen=True):
    content: StreamOffer  # one after the other
    sizes: Annotated[list[Size], msgspec.Meta(min_length=1, max_length=MAX_LARGE_FILES)]


class PackLargeFiles(Verb[LargeFiles], frozen=True):
    """Packs as many of the first as make one batch."""

    verb = "transfer.lfs-pack"
    store: StoreAddress
    ids: LargeFileIds


class TakeLargeFiles(Verb[None], frozen=True):
    verb = "transfer.lfs-take"
    store: StoreAddress
    content: Upload
    files: Annotated[list[tuple[Digest, Size]], msgspec.Meta(max_length=MAX_LARGE_FILES)]


class ClonePlace(msgspec.Struct, frozen=True):
    path: str
    is_finished: bool  # by an earlier try
    beside: str | None = None  # another project's clone, which has the name that this one would have had


class PlaceClone(Query[ClonePlace], frozen=True):
    verb = "transfer.place-clone"
    project_id: str
    name: str
    path: str | None


class FinishClone(Verb[list[str]], frozen=True):
    """Checks it out and puts it in its place. Returns notes on what it lacks."""

    verb = "transfer.finish-clone"
    project_id: str
    path: str


class FindStart(Verb[Start], frozen=True):
    """The fields mean what they do in a create."""

    verb = "transfer.find-start"
    repository_id: str
    from_id: str | None
    branch: str | None
    base: str | None
    from_default_branch: bool
    fetch: bool


class ReadLines(Query[Tips], frozen=True):
    verb = "transfer.read-lines"
    repository_id: str
    bases: list[str | None]


class FindOutdatedLines(Query[list[str]], frozen=True):
    """Those that it has been sent before, at another commit."""

    verb = "transfer.outdated-lines"
    repository_id: str
    lines: Tips


class KeepLines(Verb[None], frozen=True):
    verb = "transfer.keep-lines"
    repository_id: str
    lines: Tips


#: Limit: Files that `copy` names and that are sent to a host.
MAX_FILES = 2000
#: Limit: The size of those files in all.
MAX_FILES_BYTES = 100 * 10**6


class NamedFile(msgspec.Struct, frozen=True):
    path: Annotated[str, msgspec.Meta(max_length=4096)]
    size: Annotated[int, msgspec.Meta(ge=0, le=MAX_FILES_BYTES)]
    digest: Digest
    is_executable: bool = False


NamedFiles = Annotated[list[NamedFile], msgspec.Meta(max_length=MAX_FILES)]


class ListNamedFiles(Query[NamedFiles], frozen=True):
    """Those that a copy of this workspace would get from the user's own checkout."""

    verb = "transfer.list-files"
    workspace_id: str


class SentFileState(StrEnum):
    LACKING = "lacking"
    SAME = "same"
    OUTDATED = "outdated"  # as it was sent earlier
    OWN = "own"  # the host has something else there, which is left alone


class CompareFiles(Query[list[SentFileState]], frozen=True):
    verb = "transfer.compare-files"
    repository_id: str
    files: NamedFiles


class ReadFilePart(Query[bytes], frozen=True):
    """Secrets ride in requests and replies, since a stream keeps what it carries on disk."""

    verb = "transfer.read-file"
    repository_id: str
    path: str
    offset: Size


class WriteFilePart(Verb[None], frozen=True):
    """The file appears with its last part."""

    verb = "transfer.write-file"
    repository_id: str
    file: NamedFile
    offset: Size
    data: bytes
    attempt: str  # the same for all its parts


class RemoveSentFiles(Verb[list[str]], frozen=True):
    """Removes those that are still as they were sent, and returns their paths."""

    verb = "transfer.remove-files"
    repository_id: str
