"""Fonts for letters that matplotlib's own lacks, such as those of a Chinese column name."""

from functools import lru_cache

from matplotlib.font_manager import fontManager, get_font
from matplotlib.text import Text

_OWN = "DejaVu Sans"


def find_fonts(text: Text) -> None:
    """Have this text fall back on installed fonts that hold its letters."""
    if text.get_text().isascii():
        return
    others = _fonts_for(text.get_text())
    if others:
        text.set_fontfamily([_OWN, *others])


@lru_cache(maxsize=1000)
def _fonts_for(words: str) -> list[str]:
    missing = _lacking(fontManager.findfont(_OWN), set("".join(words.split())))
    found: list[str] = []
    # "Last Resort" has every letter, as a box.
    fonts = [f for f in fontManager.ttflist if f.style == "normal" and "Resort" not in f.name]
    for font in sorted(fonts, key=lambda font: ("Sans" not in font.name, font.name)):
        if not missing:
            break
        still_missing = _lacking(font.fname, missing)
        if still_missing != missing:
            found.append(font.name)
            missing = still_missing
    return found


def _lacking(path: str, letters: set[str]) -> set[str]:
    try:
        font = get_font(path)
    except OSError:  # removed since matplotlib listed it
        return letters
    return {letter for letter in letters if not font.get_char_index(ord(letter))}
