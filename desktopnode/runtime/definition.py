"""The desktop half of a kind's definition."""

from typing import Any, ClassVar

from stead.desktopnode.sync.rows import MirrorRow
from stead.messages.kinds import Deletion, Kind, Verb


class DesktopHalf:
    """The defaults suit a kind whose Deletion needs only an id and whose record has a `name`."""

    kind: ClassVar[Kind[Any]]

    def label(self, resource_id: str, record: Any) -> str:
        """What users call it."""
        return str(getattr(record, "name", resource_id))

    def deletion(self, resource_id: str, record: Any, **options: Any) -> Deletion:
        """Freezes the target and the options. The record is None if the host sent an unreadable one."""
        verb_type = next(verb for verb in self.kind.verbs if issubclass(verb, Deletion))
        return verb_type(resource_id, **options)

    def lasting_options(self, row: MirrorRow) -> dict[str, Any]:
        """The options of the row's pending delete that a second delete does not take back."""
        return {}

    def is_unfinished(self, record: Any) -> bool:
        """Whether the create that made this record can be replayed, and would then make what is not there now."""
        return False

    def recall(self, row: MirrorRow) -> Verb[Any] | None:
        """For a record that is its own scope: the verb that makes a host which has lost it list it again."""
        return None
