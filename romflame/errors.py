"""The ways a command can be refused. Anything else that is raised is a bug."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """The user's input cannot be used. The message says where, what was found and expected."""


@contextmanager
def located(place: object) -> Iterator[None]:
    """Put a file or a key in front of any `InputError` raised inside; None adds nothing."""
    try:
        yield
    except InputError as error:
        if place is None:
            raise
        raise InputError(f"{place}: {error}") from error.__cause__


def choices(found: str, known: Iterable[str]) -> str:
    """The end of a message about an unknown name: the likeliest meaning, then all there are."""
    names = list(known)
    if not names:
        return "there are none"
    close = get_close_matches(found, names, n=1)
    guess = f"did you mean {close[0]!r}? " if close else ""
    return f"{guess}expected one of: {', '.join(names)}"
