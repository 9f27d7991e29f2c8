"""What the reader tells its user, in words that a menu can replace."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self


class Choice(NamedTuple):
    """An option and the value to give it; None if the option merely bears on a message."""

    option: str
    value: Any = None


class Message(str):
    """A note, or an error's text, that remembers the choices it offers."""

    parts: tuple[str | Choice, ...]

    def __new__(cls, *parts: str | Choice) -> Self:
        self = super().__new__(cls, _join(parts, _as_keyword))
        self.parts = tuple(piece for part in parts for piece in getattr(part, "parts", [part]))
        return self


@dataclass
class Record:
    """What the user chose and reading has found out. It travels in the frame's attrs."""

    decimal: str | None = None
    na: list[Any] | None = None
    notes: list[str] = field(default_factory=list)  # these also warn
    asides: list[str] = field(default_factory=list)  # these do not
    signs: list[str] = field(default_factory=list)  # of the convention for decimal marks
    gaps: list[str] = field(default_factory=list)  # the words that were taken for missing
    recoded: dict[str, str] = field(default_factory=dict)  # how a column's text became numbers
    faults: dict[str, tuple[int, str, str]] = field(default_factory=dict)  # see cells.Reading
    encoding: str = "utf-8"

    def na_with(self, *more: Any, but: Any = ()) -> Choice:
        """A list replaces the usual words, so it has to repeat those that the table needs."""
        now = self.gaps if self.na is None else self.na
        return Choice("na", [*(word for word in now if word not in but), *more])

    def after_notes(self, *options: str) -> list[str]:
        """The notes that name one of `options`, or all, for an error that they may explain."""
        named = (
            n for n in self.notes if not options or any(c.option in options for c in choices(n))
        )
        return [part for note in named for part in (" ", note)]


def choices(message: str | Exception) -> list[Choice]:
    """The choices that an error or a note of the reader's offers."""
    return [part for part in _parts(message) if isinstance(part, Choice)]


def worded(message: str | Exception, say: Callable[[Choice], str]) -> str:
    """An error or a note, with ``say(choice)`` in place of each "pass option=value".

    >>> note = Message("To keep them, ", Choice("na", []), ".")
    >>> note, worded(note, lambda choice: f"empty the box {choice.option}")
    ('To keep them, pass na=[].', 'To keep them, empty the box na.')
    """
    return _join(_parts(message), say)


def listed(names: list[Any]) -> str:
    more = f" and {len(names) - 20} more" if names[20:] else ""
    return ", ".join(repr(str(name)) for name in names[:20]) + more


def _parts(message: Any) -> Any:
    text = message.args[0] if isinstance(message, Exception) and message.args else message
    return text.parts if isinstance(text, Message) else [str(message)]


def _join(parts: Any, say: Callable[[Choice], str]) -> str:
    return "".join(p if isinstance(p, str) else "" if p.value is None else say(p) for p in parts)


def _as_keyword(choice: Choice) -> str:
    plain = isinstance(choice.value, str) and '"' not in choice.value
    return f"pass {choice.option}=" + (f'"{choice.value}"' if plain else repr(choice.value))
