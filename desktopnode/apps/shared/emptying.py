"""What is said of the trash's items, and before they are emptied."""

from stead import Held, TrashItem
from stead.desktopnode.apps.shared import output, wording

QUESTION = "Empty? This cannot be undone."


def size(items: list[TrashItem]) -> str:
    sizes = [item.bytes for item in items if not item.pending]
    known = sum(size or 0 for size in sizes)
    if None not in sizes:
        return wording.size(known)
    return f"over {wording.size(known)}" if known else "not measured"


def unsaved(item: TrashItem) -> str:
    """Unknown never reads as none."""
    work = item.unsaved
    files = {
        "changed file": work.changed_files,
        "untracked file": work.untracked_files,
        "ignored file": work.ignored_files,
    }
    counts = {"commit": work.commits} | (files if item.holds is not Held.BRANCH else {})
    if all(count is None for count in counts.values()):
        return "unknown"
    found = [wording.counted(count, noun) for noun, count in counts.items() if count]
    return ", ".join([*found, *(f"maybe {noun}s" for noun, count in counts.items() if count is None)]) or "none"


def before_emptying(items: list[TrashItem]) -> str:
    lines = ["These will be gone for good, with their tasks, conversations and logs:"]
    for item in items:
        if not item.is_on_host:
            what = f"{item.name} ({item.holds}, deleted {wording.age(item.deleted_at)}). {item.note}"
            lines.append(output.printable(what.rstrip()))
            continue
        what = f"{item.name} ({item.holds} on {item.host}, deleted {wording.age(item.deleted_at)}, {size([item])})"
        lines += [output.printable(what), f"  - unsaved work: {unsaved(item)}"]
    return "\n".join(lines)
