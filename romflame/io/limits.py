"""What keeps an oversized or damaged file from ending in a crash."""

from collections.abc import Iterator
from contextlib import contextmanager

from romflame.errors import InputError

MAX_VALUES = 500_000_000
MAX_COLUMNS = 20_000
MAX_TEXT_BYTES = 8 * 10**9
MAX_UNPACKED_BYTES = 4 * 10**9


def check_size(found: float, limit: int, what: str) -> None:
    if found > limit:
        raise InputError(
            f"found {found:,.0f} {what}, expected at most {limit:,}; save only the part you need"
        )


@contextmanager
def refusing(kind: str, errors: type[Exception] = Exception) -> Iterator[None]:
    """Turn a failure into a refusal. Libraries raise almost anything on a damaged binary file."""
    try:
        yield
    except InputError:
        raise
    except MemoryError:
        raise InputError("found more than memory holds; save only the part you need") from None
    except errors as error:
        cause = getattr(error, "strerror", None) or error
        if isinstance(error, NameError | AttributeError):  # these speak of the library's own code
            cause = "it is damaged or unfinished"
        raise InputError(f"cannot be read as {kind}: {cause}") from error
