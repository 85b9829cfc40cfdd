"""Keys with bounds, as `calibrate` and `optimise` take them."""

from romflame.errors import InputError


def bounds(texts: list[str], option: str) -> dict[str, tuple[float, float] | None]:
    """From KEY or KEY=LOW:HIGH, where either end may be left empty."""
    found: dict[str, tuple[float, float] | None] = {}
    for text in texts:
        key, equals, ends = (part.strip() for part in text.partition("="))
        if key in found:
            raise InputError(f"{option}: {key} is given twice")
        try:
            low, high = ends.split(":") if equals else ("", "")
            found[key] = (float(low or "-inf"), float(high or "inf")) if equals else None
        except ValueError:
            raise InputError(f"{option}: expected KEY=LOW:HIGH, found {text!r}") from None
    return found
