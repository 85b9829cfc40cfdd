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

from romflame._jit.compile import compiled_only, inlined
from romflame._jit.matrix import NARROWEST, ROWS_AT_ONCE, add_product
from romflame._jit.simd import (
    LANES,
    Words,
    floats,
    in_lanes,
    integers,
    load,
    next_lanes,
    offset,
    padded,
    store,
    whole_lanes,
    zeros,
)
from romflame.arrays import Reals

# The header of the parameters: four sizes, five tables, and four places in the state.
_BLOCK, _WIDTH, _STRIDE, _PARTITIONS, _HEAD, _SPECTRA, _FORWARD, _TURNS, _TWIST = range(9)
_SAMPLES, _PENDING, _HISTORY, _WORK = range(9, 13)
# The first words of the state: steps into the block, the newest spectrum of the history, and the
# place among the pending sums of those for the coming step.
_STEP, _NEWEST, _COMING = range(3)


@dataclass(frozen=True, eq=False)
class FilterBank:
    """FIR filters on one input, prepared for `bank_output` and `bank_advance`."""

    parameters: Reals
    """The start of a kernel's parameters; the kernel's own follow these."""
    state_size: int
    """The length of the bank's state, which is the start of the kernel's."""


def block_length(taps: int) -> int:
    """The power of two at which the direct sums cost about as much as those over the spectra."""
    return 1 << min(max(round(log2(sqrt(5 * taps))), 3), 8)


def filter_bank(taps: Reals) -> FilterBank:
    """Prepare the filters yⱼ[n] = Σₖ taps[k, j] u[n - k] for use inside a compiled kernel.

    Parameters
    ----------
    taps
        [taps, channels], newest first and one step of the kernel apart.

    Returns
    -------
    FilterBank
        The parameters and the size of the state that `bank_output` and `bank_advance` take.
    """
    block = block_length(len(taps))
    partitions = max(1, -(-(len(taps) - 1) // block))
    filters = np.zeros(((partitions + 1) * block + ROWS_AT_ONCE, taps.shape[1]))
    filters[: len(taps)] = taps
    bits = block.bit_length() - 1
    bins = np.array([int(f"{k:0{bits}b}"[::-1], 2) for k in range(block)])  # as the FFT wants them
    twist = np.exp(0.5j * np.pi / block * np.arange(block))

    # A block p blocks ago acts through the lags pB ± (B - 1); the negative ones wrap with a sign.
    blocks = filters[:-ROWS_AT_ONCE].reshape(partitions + 1, block, -1)
    spectra = np.fft.fft((blocks[1:] - 1j * blocks[:-1]) * twist[:, None], axis=1)[:, bins]
    forward = np.fft.fft(np.diag(twist), axis=1)[:, bins]
    turns = np.exp(2j * np.pi / block * np.arange(block // 2))

    def pairs(values: Any, axis: int) -> Any:
        return np.stack([values.real, values.imag], axis)

    words, state = Words(13), Words(3)
    stride = padded(taps.shape[1])
    header = [block, padded(taps.shape[1], NARROWEST), stride, partitions]
    header += [
        words.add(whole_lanes(filters[: block + ROWS_AT_ONCE])),
        words.add(in_lanes(pairs(spectra.swapaxes(0, 1), -2))),
        words.add(pairs(forward[::-1], -1)),
        words.add(pairs(turns, -1)),
        words.add(pairs(twist / block, -1)),
    ]
    for size in (block + ROWS_AT_ONCE, block * stride, 2 * block * partitions, 2 * block * LANES):
        header.append(state.add(np.zeros(size)))
    return FilterBank(words.packed(header), state.size // 2)


@inlined
def bank_outputs(parameters: Reals, state: Reals, u: float, channels: Any) -> None:
    """Write every channel at the new step, were u its value, to the pointer `channels`."""
    layout, tables, values = integers(parameters), floats(parameters), floats(state)
    past, newest_tap = layout[_PENDING] + integers(state)[_COMING], layout[_HEAD]
    at = 0
    while at < layout[_STRIDE]:
        store(channels, at, load(values, past + at) + load(tables, newest_tap + at) * u)
        at = next_lanes(at)


@compiled_only
def bank_output(parameters: Reals, state: Reals, channel: int, u: float) -> float:
    """Return one channel of a `FilterBank` at the new step, without committing the step.

    Parameters
    ----------
    parameters, state
        Those of a kernel, which start with the bank's.
    channel
        The column of the taps, counted from 0.
    u
        The input at the new step.
    """
    layout = integers(parameters)
    past = floats(state)[layout[_PENDING] + integers(state)[_COMING] + channel]
    return float(past + floats(parameters)[layout[_HEAD] + channel] * u)


@compiled_only
def bank_advance(parameters: Reals, state: Reals, u: float) -> None:
    """Commit a step of a `FilterBank`, and sum what the past adds to the next one.

    Parameters
    ----------
    parameters, state
        Those of a kernel, which start with the bank's.
    u
        The input at the step that is committed.
    """
    layout, tables = integers(parameters), floats(parameters)
    counters, values = integers(state), floats(state)
    block, step = layout[_BLOCK], counters[_STEP] + 1
    newest = layout[_SAMPLES] + block - step  # samples run newest first, like the taps
    values[newest] = u
    if step == block:
        _start_block(layout, tables, counters, values)
        step = 0
    stride, width = layout[_STRIDE], layout[_WIDTH]
    counters[_STEP], counters[_COMING] = step, step * stride
    sums, samples = offset(values, layout[_PENDING] + step * stride), offset(values, newest)
    second_tap = offset(tables, layout[_HEAD] + stride)
    add_product((sums,), (samples,), second_tap, step, width)


@inlined
def _start_block(layout: Any, tables: Any, counters: Any, values: Any) -> None:
    """Transform the block that has ended, and sum what all earlier blocks add to the next."""
    block = layout[_BLOCK]
    counters[_NEWEST] = (counters[_NEWEST] or layout[_PARTITIONS]) - 1
    spectrum = layout[_HISTORY] + counters[_NEWEST] * 2 * block
    at = spectrum
    while at < spectrum + 2 * block:
        store(values, at, zeros())
        at = next_lanes(at)
    samples, forward = offset(values, layout[_SAMPLES]), offset(tables, layout[_FORWARD])
    add_product((offset(values, spectrum),), (samples,), forward, block, 2 * block)
    for group in range(layout[_STRIDE] // LANES):
        _sum_spectra(layout, tables, counters[_NEWEST], values, group)
        _transform_back(layout, tables, values, group)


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
        store(values, layout[_PENDING] + j * layout[_STRIDE] + group * LANES, pending)
