"""Features' names, cut to fit a picture and still told apart."""

from collections.abc import Sequence
from os.path import commonprefix
from unicodedata import east_asian_width


def shorten(name: str, letters: int = 14, among: Sequence[str] = ()) -> str:
    """A name in so many letters, which differs from the other names `among` as they are cut."""
    if any(east_asian_width(letter) == "W" for letter in name):
        letters = 2 * letters // 3  # since such letters are wider
    others = [other for other in among if other != name]
    short = _cut(name, letters, among)
    # Only names that start alike can end up alike.
    if any(_cut(other, letters, among) == short for other in others if other[:2] == name[:2]):
        number = f"{list(among).index(name) + 1}: "
        return number + _cut(name, letters - len(number), among)
    return short


def _cut(name: str, letters: int, among: Sequence[str]) -> str:
    """The name's start, or a little of that and the part where it leaves its closest likeness."""
    if len(name) <= letters:
        return name
    shared = max((len(commonprefix([name, other])) for other in among if other != name), default=0)
    if shared < letters - 2:  # the start alone tells it apart
        return name[: letters - 1] + "…"
    head = letters // 3
    room = letters - head - 1
    # Go on from the word that differs, unless the difference would then be out of sight.
    word_start = name.rfind(" ", 0, shared) + 1
    start = max(word_start, shared - room // 2)
    start = min(start, len(name) - room)  # so as to leave no room unused
    rest = name[start:]
    if len(rest) > room:
        rest = rest[: room - 1] + "…"
    return f"{name[:head]}…{rest}"
