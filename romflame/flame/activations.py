"""The activations of `DenseNetwork` in float32, sixteen units at a time.

All the smooth ones are written in terms of tanh, and are within 3e-7 max(|x|, 1) of their values.
"""

from typing import Any

from romflame._jit.compile import inlined, jit
from romflame._jit.simd import at_least, at_most, load, next_lanes, store
from romflame.flame.network import ACTIVATIONS

CODES = {name: code for code, name in enumerate(ACTIVATIONS)}
_LINEAR, _PRODUCT, _TANH, _SIGMOID, _RELU, _SQUARE = range(6)
_ELU, _SOFTPLUS, _ERF, _GELU, _GELU_TANH = range(6, len(CODES))


@inlined
def activate(code: int, alpha: float, places: Any, first: int, size: int, factors: int) -> None:
    """Replace sums by their activations. A product takes its other factors from `factors` on."""
    if code == _TANH:
        at = first
        while at < first + size:
            store(places, at, _tanh(load(places, at)))
            at = next_lanes(at)
    elif code != _LINEAR:
        _activate_other(code, alpha, places, first, size, factors)


@jit
def _activate_other(
    code: int, alpha: float, places: Any, first: int, size: int, factors: int
) -> None:
    at = first
    while at < first + size:
        x = load(places, at)
        if code == _PRODUCT:
            x = x * load(places, factors + at - first)
        elif code == _SIGMOID:
            x = _tanh(x * 0.5) * 0.5 + 0.5
        elif code == _RELU:
            x = at_least(x, 0.0) + at_most(x, 0.0) * alpha
        elif code == _SQUARE:
            x = x * x
        elif code == _ELU:
            t = _tanh(at_most(x, 0.0) * 0.5)  # exp(x) - 1 = 2t / (1 - t)
            x = at_least(x, 0.0) + (t + t) / (1.0 - t) * alpha
        elif code == _SOFTPLUS:
            x = _softplus(x)
        elif code == _ERF:
            x = _erf(x)
        elif code == _GELU:
            x = at_least(x, -6.0) * (_erf(x * 0.5**0.5) * 0.5 + 0.5)
        else:
            x = at_least(x, -6.0) * (_tanh(x * (0.7978845608 + x * x * 0.0356774081)) * 0.5 + 0.5)
        store(places, at, x)
        at = next_lanes(at)


@inlined
def _tanh(x: Any) -> Any:
    """A rational minimax fit, good to float32's own precision."""
    x = at_most(at_least(x, -8.5), 8.5)
    z = x * x
    zz = z * z
    above = (1.0 + z * 0.134158596) + zz * (
        (3.53707876e-3 + z * 2.12993878e-5) + zz * 1.43330289e-8
    )
    below = (1.0 + z * 0.467491859) + zz * (
        (2.60344919e-2 + z * 3.35377273e-4) + zz * 8.17189015e-7
    )
    return x * above / below


@inlined
def _softplus(x: Any) -> Any:
    """max(x, 0) + 2 artanh(w), with w = (1 - t) / (3 + t) ≤ 1/3 and t = tanh(|x| / 2)."""
    t = _tanh(at_least(x * 0.5, x * -0.5))
    w = (1.0 - t) / (3.0 + t)
    z = w * w
    tail = 2 / 7 + z * (2 / 9 + z * (2 / 11 + z * (2 / 13)))
    return at_least(x, 0.0) + w * (2.0 + z * (2 / 3 + z * (2 / 5 + z * tail)))


@inlined
def _erf(x: Any) -> Any:
    """tanh of a polynomial, which is a minimax fit to artanh(erf(x))."""
    x = at_most(at_least(x, -4.0), 4.0)
    z = x * x
    tail = -0.000625721308 + z * (8.97129327e-05 + z * (-5.98569458e-06 + z * 1.58956718e-07))
    return _tanh(x * (1.12837971 + z * (0.102765479 + z * (-0.000184380516 + z * tail))))
