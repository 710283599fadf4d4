"""Make a chart's text legible in a PNG. Matplotlib's own font lacks many scripts."""

from contextlib import suppress
from functools import cache

from anyascii import anyascii
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager, get_font
from matplotlib.text import Text

OWN_FONT = "DejaVu Sans"
PLACEHOLDERS = "Last Resort"  # Matplotlib's font of boxes, which has every character.


def make_legible(figure: Figure) -> bool:
    """Use the machine's fonts, and spell in Latin what none has. Returns whether it had to."""
    row_names = {axes: axes.get_yticklabels() for axes in figure.axes}
    texts = [each for each in figure.findobj(Text) if not each.get_text().isascii()]
    texts = [each for each in texts if set(map(family_with, each.get_text())) != {OWN_FONT}]
    for text in texts:
        families = filter(None, map(family_with, text.get_text()))
        text.set_fontfamily(list(dict.fromkeys((OWN_FONT, *families))))
        text.set_text(spelled(text.get_text()))
    for axes, names in row_names.items():
        if not set(texts).isdisjoint(names):
            axes.set_yticklabels(
                [each.get_text() for each in names]
            )  # Or the axis would write the old ones again.
    return bool(texts)


def spelled(text: str) -> str:
    return "".join(letter if family_with(letter) else anyascii(letter) for letter in text)


@cache
def family_with(letter: str) -> str:
    """The first font that has this character, or ""."""
    fonts = (font for font in fontManager.ttflist if (font.weight, font.style) == (400, "normal"))
    for font in sorted(fonts, key=lambda font: (font.name != OWN_FONT, font.name)):
        with suppress(OSError, RuntimeError):  # A font that was removed, or is damaged.
            if PLACEHOLDERS not in font.name and get_font(font.fname).get_char_index(ord(letter)):
                return font.name
    return ""
