"""The short cuts to a verdict give that of a long run from rest."""

import numpy as np
import pytest

import romflame
from rigs import SATURATING, Polynomial, burner
from romflame.freqdomain.head_start import head_start
from romflame.freqdomain.linear_stability import LinearStability
from romflame.timedomain.levelling import SETTLED, course_of

KEY = "elements.plenum.length"


def start_of(case, **overrides):
    return head_start(LinearStability(romflame.load_combustor(case, overrides=overrides)))


def test_a_sweep_skips_the_linear_growth_and_ends_where_a_long_run_does():
    case, lengths = burner(SATURATING), [0.25, 0.3, 0.35]
    for length, point in zip(lengths, romflame.sweep(case, {KEY: lengths}).points, strict=True):
        long = romflame.run(case, overrides={KEY: length, "run.duration": 8.0})
        assert point.state == long.state == "limit_cycle"
        assert point.amplitude == pytest.approx(long.amplitude, rel=5 * SETTLED)
        assert point.frequency == pytest.approx(long.frequency, rel=1e-4)
        assert 0.1 * long.amplitude < start_of(case, **{KEY: length}).amplitude < long.amplitude


def test_a_head_start_never_passes_a_small_cycle_on_the_way_to_a_large_one():
    # The gain falls below the threshold, rises above it, and falls again.
    case = burner(Polynomial(1.0, -60.0, -400.0))
    reached = romflame.run(case)
    (point,) = romflame.sweep(case, {KEY: [0.3]}).points
    assert reached.state == "limit_cycle"
    assert start_of(case).amplitude < reached.amplitude < 0.2
    assert point.amplitude == pytest.approx(reached.amplitude, rel=5 * SETTLED)


@pytest.mark.parametrize(
    "overrides",
    [
        {"flames.model.cutoff": 2000.0},  # several modes grow
        {"flames.model.n": 0.01},  # none does
        {"run.noise": 0.01},
        {"run.duration": 1.0},
        {"run.kick": 0.5},
    ],
    ids=str,
)
def test_there_is_no_head_start_where_the_way_from_rest_matters(overrides):
    assert start_of(burner(SATURATING), **overrides) is None


@pytest.mark.parametrize("rate", [3.0, 10.0, 40.0])
def test_an_amplitude_is_level_only_once_little_of_its_approach_is_left(rate):
    time = np.arange(80_000) * 1e-4
    signal = (1 - 0.5 * np.exp(-rate * time)) * np.sin(2 * np.pi * 173 * time)
    ends = (1000 * 1.1 ** np.arange(45)).astype(int)
    first = next(end for end in ends if course_of(signal[:end], 500) != "moving")
    assert course_of(signal[:first], 500) == "level"
    assert SETTLED / 30 < 0.5 * np.exp(-rate * time[first]) < 1.5 * SETTLED
