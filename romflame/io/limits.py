"""How large a user's file may be. The limits are checked before the bulk of it is read."""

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
