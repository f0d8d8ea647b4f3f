"""The colours of every page and chart. Charts are defined in the light ones, and a page's styles turn them dark."""

from typing import NamedTuple


class Colour(NamedTuple):
    light: str
    dark: str


PALETTE = {
    "ink": Colour("#17212b", "#e6eaef"),
    "muted": Colour("#586472", "#9fabb9"),
    "faint": Colour("#aab3be", "#66727f"),
    "border": Colour("#b9c1cb", "#4b5765"),
    "line": Colour("#dfe3e9", "#313b47"),
    "track": Colour("#e3e8ee", "#333e4b"),
    "grid": Colour("#eceff3", "#29323d"),
    "page": Colour("#f5f6f8", "#11161c"),
    "card": Colour("white", "#1a212a"),
    "on-strong": Colour("#ffffff", "#11161c"),
    "blue": Colour("#1b5fa6", "#74b2f2"),
    "pale": Colour("#b4cde8", "#35577c"),
    "wash": Colour("#eaf1f9", "#202f41"),
    "rust": Colour("#b4420e", "#f5946a"),
    "blush": Colour("#fbeee6", "#3a271f"),
    "note": Colour("#fdf7e7", "#2b2617"),
    "note-line": Colour("#ecdcaa", "#574b22"),
    "orange": Colour("#d55e00", "#f58a38"),
    "green": Colour("#00876c", "#3cc4a4"),
    "purple": Colour("#b0559b", "#db8cc9"),
    "gold": Colour("#c48a00", "#e5c04f"),
    "sky": Colour("#3d9fd6", "#a9e2f5"),
    "brown": Colour("#7a5230", "#bd9570"),
}
"""Each is the CSS variable of its name."""
