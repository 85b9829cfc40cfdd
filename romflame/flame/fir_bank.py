"""A compiled bank of FIR filters on one input, with no latency, in float32.

Time is cut into blocks of B steps. Only the samples of the present block are convolved directly.
What all earlier blocks add to it is worked out when it starts, in the frequency domain, so a step
costs about √taps and not taps. The transform is the odd-frequency DFT of length 2B, which for
real signals is a complex FFT of length B and a twist.
"""

from dataclasses import dataclass
from math import log2, sqrt
from typing import Any

import numpy as np

from romflame._jit.compile import inlined, jit
from romflame._jit.simd import LANES, Words, combine, floats, in_lanes, integers, load, store, zeros
from romflame.arrays import Reals

# The header of the parameters: three sizes, five tables, and five places in the state.
_BLOCK, _GROUPS, _PARTITIONS, _HEAD, _SPECTRA, _FORWARD, _TURNS, _TWIST = range(8)
_PAST, _SAMPLES, _PENDING, _HISTORY, _WORK = range(8, 13)
# The first words of the state: steps into the block, and the newest spectrum of the history.
_STEP, _NEWEST = 0, 1


@dataclass(frozen=True, eq=False)
class FilterBank:
    """The start of a kernel's parameters and state; the kernel's own follow these."""

    parameters: Reals
    state_size: int


def filter_bank(taps: Reals) -> FilterBank:
    """Prepare [taps, channels], newest first, for `bank_output` and `bank_advance`."""
    block = 2 ** min(max(round(log2(sqrt(5 * len(taps)))), 3), 8)
    partitions = max(1, -(-(len(taps) - 1) // block))
    filters = np.zeros(((partitions + 1) * block + 4, taps.shape[1]))
    filters[: len(taps)] = taps
    bits = block.bit_length() - 1
    bins = np.array([int(f"{k:0{bits}b}"[::-1], 2) for k in range(block)])  # as the FFT wants them
    twist = np.exp(0.5j * np.pi / block * np.arange(block))

    # A block p blocks ago acts through the lags pB ± (B - 1); the negative ones wrap with a sign.
    blocks = filters[:-4].reshape(partitions + 1, block, -1)
    spectra = np.fft.fft((blocks[1:] - 1j * blocks[:-1]) * twist[:, None], axis=1)[:, bins]
    forward = np.fft.fft(np.diag(twist), axis=1)[:, bins]
    turns = np.exp(2j * np.pi / block * np.arange(block // 2))

    def pairs(values: Any, axis: int) -> Any:
        return np.stack([values.real, values.imag], axis)

    words, state = Words(13), Words(2)
    groups = -(-taps.shape[1] // LANES)
    header = [block, groups, partitions]
    header += [
        words.add(in_lanes(filters[: block + 4])),
        words.add(in_lanes(pairs(spectra.swapaxes(0, 1), -2))),
        words.add(in_lanes(pairs(forward, -1).reshape(block, -1))),
        words.add(pairs(turns, -1)),
        words.add(pairs(twist / block, -1)),
    ]
    width = groups * LANES
    for size in (width, block + 4, block * width, 2 * block * partitions, 2 * block * LANES):
        header.append(state.add(np.zeros(size)))
    return FilterBank(words.packed(header), state.size // 2)


@inlined
def bank_lanes(parameters: Reals, state: Reals, group: int, u: float) -> Any:
    """Sixteen channels at the new step, were u its value."""
    layout = integers(parameters)
    newest_tap = load(floats(parameters), layout[_HEAD] + group * (layout[_BLOCK] + 4) * LANES)
    return load(floats(state), layout[_PAST] + group * LANES) + newest_tap * u


@jit
def bank_output(parameters: Reals, state: Reals, channel: int, u: float) -> float:
    """One channel at the new step, were u its value."""
    layout = integers(parameters)
    newest_tap = layout[_HEAD] + channel // LANES * (layout[_BLOCK] + 4) * LANES + channel % LANES
    return float(floats(state)[layout[_PAST] + channel] + floats(parameters)[newest_tap] * u)


@jit
def bank_advance(parameters: Reals, state: Reals, u: float) -> None:
    """Commit u, and sum what the past adds to the next step."""
    _advance(integers(parameters), floats(parameters), integers(state), floats(state), u)


@inlined
def _advance(layout: Any, tables: Any, counters: Any, values: Any, u: float) -> None:
    block, step = layout[_BLOCK], counters[_STEP] + 1
    newest = layout[_SAMPLES] + block - step  # samples run newest first, like the taps
    values[newest] = u
    if step == block:
        _remember_block(layout, tables, counters, values)
        for group in range(layout[_GROUPS]):
            _sum_spectra(layout, tables, counters[_NEWEST], values, group)
            _transform_back(layout, tables, values, group)
        step = 0
    counters[_STEP] = step
    for group in range(layout[_GROUPS]):
        pending = load(values, layout[_PENDING] + (group * block + step) * LANES)
        second_tap = layout[_HEAD] + (group * (block + 4) + 1) * LANES
        past = combine(pending, tables, second_tap, values, newest, step)
        store(values, layout[_PAST] + group * LANES, past)


@inlined
def _remember_block(layout: Any, tables: Any, counters: Any, values: Any) -> None:
    block, samples = layout[_BLOCK], layout[_SAMPLES]
    for j in range(block // 2):
        first, last = samples + j, samples + block - 1 - j
        values[first], values[last] = values[last], values[first]
    counters[_NEWEST] = (counters[_NEWEST] or layout[_PARTITIONS]) - 1
    spectrum = layout[_HISTORY] + counters[_NEWEST] * 2 * block
    for at in range(0, 2 * block, LANES):
        rows = layout[_FORWARD] + at * block
        store(values, spectrum + at, combine(zeros(), tables, rows, values, samples, block))


@inlined
def _sum_spectra(layout: Any, tables: Any, newest: int, values: Any, group: int) -> None:
    block, partitions = layout[_BLOCK], layout[_PARTITIONS]
    at = layout[_SPECTRA] + group * block * partitions * 2 * LANES
    for k in range(block):
        real_real = imag_imag = real_imag = imag_real = zeros()
        slot = newest
        for _ in range(partitions):
            x = layout[_HISTORY] + 2 * (slot * block + k)
            real, imag = load(tables, at), load(tables, at + LANES)
            real_real = real_real + real * values[x]
            imag_imag = imag_imag + imag * values[x + 1]
            real_imag = real_imag + real * values[x + 1]
            imag_real = imag_real + imag * values[x]
            at += 2 * LANES
            slot = slot + 1 if slot + 1 < partitions else 0
        store(values, layout[_WORK] + 2 * k * LANES, real_real - imag_imag)
        store(values, layout[_WORK] + (2 * k + 1) * LANES, real_imag + imag_real)


@inlined
def _transform_back(layout: Any, tables: Any, values: Any, group: int) -> None:
    """A radix-2 inverse FFT of sixteen channels at once, then the twist undone."""
    block, work = layout[_BLOCK], layout[_WORK]
    half, stride = 1, block
    while half < block:
        for j in range(half):
            turn = layout[_TURNS] + j * stride
            cos, sin = tables[turn], tables[turn + 1]
            a = work + 2 * j * LANES
            while a < work + 2 * block * LANES:
                b = a + 2 * half * LANES
                a_real, a_imag = load(values, a), load(values, a + LANES)
                b_real, b_imag = load(values, b), load(values, b + LANES)
                real, imag = b_real * cos - b_imag * sin, b_real * sin + b_imag * cos
                store(values, a, a_real + real)
                store(values, a + LANES, a_imag + imag)
                store(values, b, a_real - real)
                store(values, b + LANES, a_imag - imag)
                a += 4 * half * LANES
        half, stride = 2 * half, stride // 2
    for j in range(block):
        at, twist = work + 2 * j * LANES, layout[_TWIST] + 2 * j
        pending = load(values, at) * tables[twist] + load(values, at + LANES) * tables[twist + 1]
        store(values, layout[_PENDING] + (group * block + j) * LANES, pending)
