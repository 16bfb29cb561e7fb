"""A screen's rows as runs of text that share a pen, and a pen in the words of a terminal and of Rich."""

from typing import NamedTuple

Colour = int | tuple[int, int, int] | None  # a place in the palette, red, green and blue, or the terminal's own

# Each attribute, by Ghostty's name, with its code and Rich's name.
ATTRIBUTES = {
    "bold": (1, "bold"),
    "faint": (2, "dim"),
    "italic": (3, "italic"),
    "blink": (5, "blink"),
    "inverse": (7, "reverse"),
    "invisible": (8, "conceal"),
    "strikethrough": (9, "strike"),
    "overline": (53, "overline"),
}


class Pen(NamedTuple):
    foreground: Colour = None
    background: Colour = None
    attributes: tuple[str, ...] = ()
    underline: int = 0  # single, double, curly, dotted or dashed, from 1
    underline_colour: Colour = None

    def as_sequence(self) -> str:
        codes = ["0", *(str(ATTRIBUTES[name][0]) for name in self.attributes)]
        if self.underline:
            codes.append("4" if self.underline == 1 else f"4:{self.underline}")
        colours = ((30, self.foreground), (40, self.background), (50, self.underline_colour))
        codes += [colour_code(base, colour) for base, colour in colours if colour is not None]
        return f"\x1b[{';'.join(codes)}m"

    def as_style(self) -> str:
        words = [ATTRIBUTES[name][1] for name in self.attributes] + ["underline"] * bool(self.underline)
        for prefix, colour in (("", self.foreground), ("on ", self.background)):
            if colour is not None:
                words.append(prefix + (f"color({colour})" if isinstance(colour, int) else f"#{bytes(colour).hex()}"))
        return " ".join(words)


class Run(NamedTuple):
    text: str
    pen: Pen
    link: str = ""


class Row(NamedTuple):
    runs: list[Run]
    wraps: bool  # its line goes on in the next row


def colour_code(base: int, colour: int | tuple[int, int, int]) -> str:
    """The first sixteen get their short codes, which every terminal knows."""
    if not isinstance(colour, int):
        return "{};2;{};{};{}".format(base + 8, *colour)
    if colour >= 16 or base == 50:
        return f"{base + 8};5;{colour}"
    return str(base + colour if colour < 8 else base + 52 + colour)
