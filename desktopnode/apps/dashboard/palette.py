"""Text has the terminal's own colours, so it suits a dark and a light one. Shades are mixed from its background."""

from dataclasses import replace

from rich.style import Style
from textual.color import Color
from textual.theme import BUILTIN_THEMES

_GREY, _BLUE, _GREEN, _RED = Color(128, 128, 128), Color(60, 130, 250), Color(40, 190, 80), Color(250, 60, 60)


class Palette:
    """For a terminal that did not tell its `background`, nothing is shaded, and what is selected is reversed."""

    def __init__(self, background: int | None) -> None:
        self._background = None if background is None else Color(*background.to_bytes(3))
        self.is_dark = self._background is None or self._background.brightness < 0.5
        self.selected = self._shade(_BLUE, 0.26) or Style(reverse=True)
        self.band = self._shade(_GREY, 0.18)
        self.added = self._shade(_GREEN, 0.16)
        self.removed = self._shade(_RED, 0.16)
        plain = BUILTIN_THEMES["ansi-dark" if self.is_dark else "ansi-light"]
        variables = plain.variables | {"input-cursor-background": "ansi_blue"}
        for state in ("", "-hover", "-active"):
            variables |= {f"scrollbar{state}": "ansi_bright_black", f"scrollbar-background{state}": "ansi_default"}
        if self._background:
            variables["panel"] = self._background.blend(_GREY, 0.18).hex
        self.theme = replace(plain, name="stead", variables=variables)

    def _shade(self, colour: Color, share: float) -> Style:
        return Style(bgcolor=self._background.blend(colour, share).rich_color) if self._background else Style()
