"""Rings: one sector for each azimuthal order against the whole ring, and their patterns."""

from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_allclose

import romflame
from acoustics.solving import C, branch, cans, eigenvalues, helmholtz, junction
from acoustics.test_two_port import FREQUENCY, pipe
from rigs import SATURATING, duct, stepped, tube
from romflame.io import csv_text
from romflame.results.pattern import Pattern

EXAMPLES = Path(__file__).parents[2] / "examples"
LOW = {"max_frequency": 500}


def in_order(roots):
    return roots[np.lexsort((roots.real.round(3), roots.imag.round(3)))]


def test_a_thin_annulus_has_a_pair_of_modes_for_each_wavelength_that_fits():
    stub = duct(1e-6, 0.001)
    arc = branch("arc", "node", duct(0.25), to="node", next_sector=True)
    case = tube([stub, junction("node"), stub], "closed", "closed", branches=[arc])
    found = romflame.modes(case | {"ring": {"count": 8}}, min_frequency=5, max_frequency=600).modes
    assert sorted(mode.order for mode in found) == [-3, -2, -1, 1, 2, 3]
    assert [m.frequency for m in found] == pytest.approx([abs(m.order) * C / 2 for m in found])


@pytest.mark.parametrize("count", [2, 3, 6, 25])
def test_the_orders_together_have_the_modes_of_the_whole_ring(count):
    case = cans(count)
    whole = eigenvalues(case, 500, overrides={"elements.can.length@1": 0.55 + 1e-11})
    assert_allclose(in_order(eigenvalues(case, 500)), in_order(whole), atol=1e-4)


def test_a_mode_of_positive_order_spins_towards_rising_sectors():
    result = romflame.modes(cans(5), max_frequency=200)
    for mode, u in zip(result.modes, result.arrays["signals"].values[:, :5], strict=True):
        assert u[1:] / u[:-1] == pytest.approx([np.exp(-2j * np.pi * mode.order / 5)] * 4)


def test_an_unequal_sector_splits_the_pairs_and_leaves_the_mode_with_a_node_there():
    equal = [m for m in romflame.modes(cans(4), **LOW).modes if m.order == 1][-1]
    found = romflame.modes(cans(4), overrides={"flames.model.n@0": 0.3}, **LOW).modes
    distances = sorted(
        abs(complex(m.growth_rate - equal.growth_rate, m.frequency - equal.frequency))
        for m in found
    )
    assert distances[0] < 1e-6 < 1e-2 < distances[1]


def test_a_sector_without_a_flame_keeps_its_place_in_the_pattern():
    heat = {"type": "heat", "name": "burner", "temperature": 600.0}
    blank, off = (
        romflame.modes(cans(6), overrides=keys, **LOW)
        for keys in ({"elements.burner@1": heat}, {"flames.model@1": SATURATING | {"n": 0.0}})
    )
    assert blank.least_stable.growth_rate == pytest.approx(off.least_stable.growth_rate)
    assert blank.least_stable.order == off.least_stable.order
    assert "ring" in blank.drawings()
    assert not off.warnings


def test_a_mode_that_is_faint_in_the_first_sector_is_scaled_by_the_others():
    result = romflame.modes(cans(4), overrides={"flames.model.n@0": 0.3}, **LOW)
    assert abs(result.arrays["pressure"].values).max(axis=1).min() < 0.5
    assert abs(result.arrays["signals"].values).max() <= 1 + 1e-9


TURNS = np.exp(-2j * np.pi * np.arange(12) / 12)


@pytest.mark.parametrize(
    ("waves", "kind", "order", "ratio"),
    [
        (TURNS**0, "push-push", 0, 0),
        (TURNS**6, "push-pull", 6, 0),
        (TURNS**2, "spinning", 2, 1),
        (TURNS**-1, "spinning", 1, -1),
        (1j * (TURNS**3).real, "standing", 3, 0),
        (3 * TURNS + 1 / TURNS, "mixed", 1, 0.5),
    ],
)
def test_patterns_are_told_apart(waves, kind, order, ratio):
    pattern = Pattern.of(waves)
    assert (pattern.kind, pattern.order) == (kind, order)
    assert pattern.spin_ratio == pytest.approx(ratio, abs=1e-12)
    assert pattern.amplitudes == pytest.approx(abs(waves))
    assert pattern.distance(Pattern.of(2 * np.roll(waves, 5)[::-1])) < 1e-9
    assert pattern.distance(Pattern.of(TURNS.real + 0j)) > 0.4


@pytest.mark.parametrize("unequal", [{}, {"elements.can.length@0": 0.555}])
def test_stepping_finds_the_leading_mode_among_its_close_neighbours(unequal):
    case, keys = cans(5, run=LOW), {"flames.model.n": 3.0} | unequal
    leader = romflame.modes(case, overrides=keys).least_stable
    assert stepped(case, keys).real == pytest.approx(leader.growth_rate, rel=5e-3)


def confirmed(case, overrides=None):
    """The run, once `cycles` has found the same cycle and called it stable."""
    combustor = romflame.load_combustor(case, overrides=overrides)
    result = romflame.run(combustor)
    assert result.state == "limit_cycle"
    stable = [each for each in romflame.cycles(combustor, max_frequency=250).cycles if each.stable]
    cycle = min(stable, key=lambda each: each.pattern.distance(result.pattern))
    assert (cycle.pattern.kind, cycle.pattern.order) == (result.pattern.kind, result.pattern.order)
    assert cycle.frequency == pytest.approx(result.frequency, rel=2e-4)
    assert cycle.pattern.amplitudes == pytest.approx(result.pattern.amplitudes, rel=5e-3)
    return result


def test_twelve_cans_with_the_example_network_reach_a_cycle_that_harmonic_balance_confirms():
    result = confirmed(EXAMPLES / "cans.toml")
    assert "Around the ring it is push-push" in result.headline()


def test_a_spinning_wave_settles_where_harmonic_balance_says():
    start = {"frequency": 140.0, "amplitude": 0.3, "order": -1}
    spinning = confirmed(cans(3, gap=0.005, run=LOW | {"start": start})).pattern
    assert (spinning.kind, round(spinning.spin_ratio, 1)) == ("spinning", -1)


def test_dampers_in_a_ring_settle_where_harmonic_balance_says():
    case = cans(3, run=LOW)
    case["elements"].insert(2, helmholtz(3e-5, 0.004, 0.05, bias_velocity=1.0))
    confirmed(case)


def test_a_two_port_in_a_ring_acts_like_the_duct_that_it_was_measured_on(tmp_path):
    transfer = pipe(2j * np.pi * FREQUENCY, 0.1)
    columns = {f"T{i + 1}{j + 1}": transfer[:, i, j] for i in range(2) for j in range(2)}
    (tmp_path / "pipe.csv").write_text(csv_text({"f": FREQUENCY} | columns))
    case, measured = (cans(4, velocity=0.01, run=LOW) for _ in range(2))
    two_port = {"type": "two_port", "path": str(tmp_path / "pipe.csv")}
    measured["elements"][:1] = [duct(0.1), two_port, duct(0.1)]
    assert_allclose(eigenvalues(measured, 500), eigenvalues(case, 500), atol=0.05)
    assert confirmed(measured).amplitude == pytest.approx(romflame.run(case).amplitude, rel=5e-3)


def test_a_sweep_changes_one_sector_and_keeps_the_pattern():
    result = romflame.sweep(cans(3, run=LOW), {"flames.model.n@1": [1.0, 1.3]}, workers=1)
    equal, unequal = (point.pattern.amplitudes for point in result.points)
    assert np.ptp(equal) < 1e-3 < unequal[1] - unequal[0]


SLIPS = {
    "expected 3 values of flames.model.n": {"ring.values.flames.model.n": [1.0, 2.0]},
    "expected a sector from 0 to 2": {"flames.model.n@3": 1.0},
    "run.noise cannot differ between sectors": {"ring.values.run.noise": [0.0, 0.1, 0.0]},
    "sector 1.*length": {"elements.can.length@1": -1.0},
}


@pytest.mark.parametrize("message", SLIPS)
def test_values_that_do_not_fit_the_ring_are_refused(message):
    with pytest.raises(romflame.InputError, match=message):
        romflame.load_combustor(cans(3), overrides=SLIPS[message])


def test_nineteen_unequal_burners_grow_as_published(public_data):
    """Every 41st of the 492 rows. benchmarks/rings.py takes them all."""
    rows = np.loadtxt(public_data / "annulus-19" / "atacamac-weak.txt", delimiter=",", skiprows=1)
    window = {"min_frequency": 780, "max_frequency": 830, "max_growth": 60, "shapes": False}
    for row in rows[::41]:
        values = {"flames.delay.n": row[1:20] / 1.5699, "flames.delay.tau": row[20:39]}
        case = romflame.load_case(EXAMPLES / "nineteen_burners.toml", {"ring.values": values})
        first, second = (mode.growth_rate for mode in romflame.modes(case, **window).modes)
        assert max(first, second) == pytest.approx(2 * np.pi * row[39], abs=0.02)
