"""The escape sequences by which a program asks its terminal something, and those that a terminal sends by itself.

The host answers every question, so a desktop keeps them from the user's terminal. These are patterns to compile on use.
"""

_END = rb"(?:\x07|\x1b\\)"

QUESTION = (
    rb"\x1b(?:\[(?:[>=]?0?c|\??[0-9;]+n|\??[0-9]+\$p|\?u|>0?q|\?[0-9]+m|(?:1[13-689]|2[01])(?:;[0-9]+)?t|\?[0-9;]+S)"
    rb"|\](?:[45];[^\x07\x1b?]{0,256}|1[0-9];|21;[^\x07\x1b?]{0,256})\?[^\x07\x1b]{0,2048}" + _END +
    rb"|P[$+]q[^\x1b]{0,2048}\x1b\\"
    rb"|_G(?:[^;\x1b]{0,256},)?a=q[^\x1b]{0,2048}\x1b\\"
    rb"|Z)"
)  # fmt: skip

# The position of the cursor in the first row looks like F3 with a modifier.
ANSWER = (
    rb"\x1b(?:\[(?:[?>=][0-9;]*[cnuRSm]|[0-9]+;[0-9]+R|[0-9]n|\??[0-9;]+\$y|[0-9;]+t)"
    rb"|[\]P_][^\x07\x1b]+" + _END + rb")"
)
FOCUS_OR_MOUSE = rb"\x1b\[(?:[IO]|<?[0-9]+;-?[0-9]+;-?[0-9]+[Mm]|M(?:[\xc2-\xdf][\x80-\xbf]|[\x00-\xff]){3})"
