"""`sweep --over cycles` against closed forms, and against a search at each point."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
from scipy.optimize import brentq

import romflame
from rigs import SATURATING, Polynomial, burner
from romflame.freqdomain.cycle_search import CycleSearch
from romflame.studies import parallel

EXAMPLES = Path(__file__).parents[2] / "examples"
DAMPING, GAIN, LENGTH = "acoustics.damping", "flames.model.gain", "elements.plenum.length"
WINDOW = {"max_frequency": 300, "max_amplitude": 1.1}
POLYNOMIAL = {"type": Polynomial, "gain": 0.65, "cubic": 1.0, "quintic": 1.2}
RIVALS = {"type": "n_tau", "n": 1.0, "tau": 0.0032, "cutoff": 300.0, "saturation": 0.2}


def followed(case, vary, **keys):
    result = romflame.sweep(case, vary, "cycles", **{"workers": 1} | keys)
    assert not any("followed" in text or "boundary" in text for text in result.warnings)
    return result


def growth(case, **overrides):
    return romflame.modes(case, overrides=overrides, shapes=False).least_stable.growth_rate


def assert_as_searched(point, case, flame=None, **options):
    """The cycles that a search finds are all there. A branch may lead to unstable ones more."""
    alone = romflame.cycles(case, flame, point.values, **options)
    assert point.state == alone.state
    assert len(point.warnings) == len(alone.failures + alone.warnings)
    assert sum(c.stable for c in point.cycles) == sum(c.stable for c in alone.cycles)
    for cycle in alone.cycles:
        twin = min(
            point.cycles,
            key=lambda c: (
                abs(c.amplitude / cycle.amplitude - 1) + 10 * abs(c.frequency / cycle.frequency - 1)
            ),
        )
        assert twin.frequency == pytest.approx(cycle.frequency, rel=2e-4)
        assert twin.amplitude == pytest.approx(cycle.amplitude, rel=2e-3)
        assert (twin.stable, twin.in_range) == (cycle.stable, cycle.in_range)


@pytest.fixture(scope="module")
def critical():
    """The gain at which rest becomes unstable."""
    return brentq(lambda gain: growth(burner(POLYNOMIAL), **{GAIN: gain}), 0.1, 2)


@pytest.fixture(scope="module")
def subcritical():
    gains = {GAIN: np.linspace(0.3, 0.9, 61)}
    return followed(burner(POLYNOMIAL), gains, options=WINDOW | {"harmonics": 1, "searches": 3})


def test_a_subcritical_branch_is_that_of_the_closed_form(subcritical, critical):
    """A cycle has gain + 3/4 cubic A² - 5/8 quintic A⁴ equal to the gain at the Hopf point."""
    fold, hopf = subcritical.bifurcations
    assert (hopf.kind, hopf.subcritical, hopf.loses_stability) == ("hopf", True, True)
    assert hopf.values[GAIN] == pytest.approx(critical, rel=1e-4)
    assert (fold.kind, fold.loses_stability) == ("fold", True)
    assert fold.values[GAIN] == pytest.approx(critical - 9 / 40 / 1.2, rel=1e-3)
    assert fold.amplitude == pytest.approx(np.sqrt(3 / 5 / 1.2), rel=0.01)
    (branch,) = subcritical.branches
    squares = np.square(branch.amplitude)
    assert branch.value + 3 / 4 * squares - 3 / 4 * squares**2 == pytest.approx(critical, rel=1e-3)
    assert branch.stable == tuple(np.array(branch.amplitude) >= fold.amplitude)
    for point in subcritical.points:
        passed = sum(point.values[GAIN] > each.values[GAIN] for each in (fold, hopf))
        assert point.state == ("stable", "bistable", "limit_cycle")[passed]
        assert [cycle.branch for cycle in point.cycles] == [[], [0, 0], [0]][passed]
        assert point.threshold == (point.cycles[1].amplitude if passed == 1 else None)
    assert "(fold)" in subcritical.headline()


def test_the_diagram_is_saved_and_read_back(subcritical, tmp_path):
    subcritical.save(tmp_path)
    again = romflame.load_result(tmp_path / "sweep.h5")
    assert (again.branches, again.bifurcations) == (subcritical.branches, subcritical.bifurcations)
    table = np.genfromtxt(tmp_path / "sweep_branches.csv", delimiter=",", names=True)
    assert tuple(table["amplitude"]) == subcritical.branches[0].amplitude
    assert (tmp_path / "sweep_bifurcations.csv").read_text().count("\n") == 3
    assert "subcritical Hopf point" in (tmp_path / "sweep.html").read_text()
    subcritical.model_copy(update={"branches": ()}).save(tmp_path, report=False)
    assert not (tmp_path / "sweep_branches.csv").exists()


def test_a_supercritical_hopf_point_and_the_points_between_searches():
    result = followed(
        burner(SATURATING), {DAMPING: np.linspace(0, 60, 61)}, options={"searches": 2}
    )
    (hopf,) = result.bifurcations
    assert (hopf.subcritical, hopf.amplitude, hopf.branch) == (False, 0, 0)
    assert growth(burner(SATURATING), **hopf.values) == pytest.approx(0, abs=0.01)
    for point in result.points[3::11]:
        assert_as_searched(point, burner(SATURATING))


def test_a_cycle_loses_its_stability_where_a_search_says_so():
    case = burner(RIVALS, 0.98, -0.95, ratio=3)
    vary, window = {"flames.model.tau": np.linspace(0.0035, 0.0038, 7)}, {"max_frequency": 500}
    result = followed(case, vary, options=window | {"searches": 2})
    torus = next(each for each in result.bifurcations if each.kind == "torus")
    sides = []
    for factor in (0.997, 1.003):
        values = {key: factor * value for key, value in torus.values.items()}
        found = romflame.cycles(case, None, values, **window).cycles
        sides.append(min(found, key=lambda cycle: abs(cycle.frequency - torus.frequency)))
    assert sides[0].stable != sides[1].stable
    (rival,) = sides[0].growing_modes + sides[1].growing_modes
    assert torus.second_frequency == pytest.approx(rival.frequency, rel=0.01)


@dataclass(frozen=True)
class Detuned(Polynomial):
    """Its gain is highest where `detuning` is 0."""

    detuning: float = 0.0

    def kernel(self, dt):
        return Polynomial(self.gain - self.detuning**2, self.cubic, self.quintic).kernel(dt)


def test_an_isolated_branch_is_closed_and_needs_one_search_only(critical):
    case = burner(POLYNOMIAL | {"type": Detuned, "gain": critical - 9 / 40 / 1.2 + 0.3**2})
    vary = {"flames.model.detuning": np.linspace(-0.5, 0.5, 15)}
    result = followed(case, vary, options=WINDOW | {"harmonics": 1, "searches": 3})
    assert [point.state for point in result.points] == ["stable"] * 3 + ["bistable"] * 9 + [
        "stable"
    ] * 3
    assert [each.kind for each in result.bifurcations] == ["fold", "fold"]
    folds = [each.values["flames.model.detuning"] for each in result.bifurcations]
    assert folds == pytest.approx([-0.3, 0.3], abs=0.002)
    (branch,) = result.branches
    assert (branch.value[0], branch.amplitude[0]) == (branch.value[-1], branch.amplitude[-1])


def test_a_cycle_that_a_search_misses_is_handed_on_from_span_to_span(monkeypatch):
    vary = {DAMPING: np.linspace(0, 8, 9)}
    whole = followed(burner(SATURATING), vary, options={"searches": 4})
    found, calls = CycleSearch.cycles, []
    monkeypatch.setattr(
        CycleSearch, "cycles", lambda s: [] if calls else calls.append(1) or found(s)
    )
    result = followed(burner(SATURATING), vary, options={"searches": 4})
    assert len(result.branches) == 1
    assert result.arrays["amplitude"].values == pytest.approx(
        whole.arrays["amplitude"].values, 1e-3
    )


def test_where_a_branch_is_lost_the_points_are_searched(monkeypatch):
    monkeypatch.setattr("romflame.freqdomain.cycle_curve.CycleEquations.corrected", lambda *_: None)
    result = followed(burner(SATURATING), {DAMPING: [0, 1, 2, 3]}, options={"searches": 2})
    for point in result.points:
        assert len(point.cycles) == 1
        assert_as_searched(point, burner(SATURATING))


def test_the_stability_boundary_over_two_keys_is_where_no_mode_grows_or_decays():
    case = burner(SATURATING)
    vary = {"flames.model.n": [0.2, 0.8, 1.4], DAMPING: [0, 10, 20]}
    result = followed(case, vary, options={"max_frequency": 300})
    (curve,) = result.boundaries
    assert sorted(curve.values[DAMPING][:: len(curve.frequency) - 1]) == pytest.approx(
        [0, 20], abs=0.02
    )
    for values in list(zip(*curve.values.values(), strict=True))[::3]:
        assert growth(case, **dict(zip(vary, values, strict=True))) == pytest.approx(0, abs=0.02)
    assert [branch.held for branch in result.branches] == [{DAMPING: d} for d in (0, 10, 20)]
    assert "stability boundary" in [line.get_label() for line in result.plot("map").axes[0].lines]


@pytest.mark.parametrize(
    "given",
    [
        {"vary": {"outlet.reflection": ["open", -0.9]}},
        {"vary": {"run.seed": [0, 1]}},
        {"points": {DAMPING: [0.0, 1.0]}},
    ],
)
def test_names_counts_and_tables_of_points_are_searched_one_by_one(given):
    result = romflame.sweep(burner(SATURATING), over="cycles", workers=1, **given)
    assert (result.followed, result.branches) == (None, ())
    assert [point.state for point in result.points] == ["limit_cycle"] * 2
    assert result.plot("amplitude").axes[0].lines[0].get_linestyle() == "None"


def test_values_may_come_in_any_order_and_some_may_fail():
    values = [0.3, -0.1, 0.25, 0.3, 0.2]
    result = followed(burner(SATURATING), {LENGTH: values})
    assert [point.values[LENGTH] for point in result.points] == values
    assert [point.state == "failed" for point in result.points] == [v < 0 for v in values]
    assert_as_searched(result.points[2], burner(SATURATING))


def test_workers_and_interruptions_change_nothing(tmp_path, monkeypatch):
    def kill(done, total):
        assert total == 25
        if done > 17:
            raise KeyboardInterrupt

    case, vary = burner(SATURATING), {DAMPING: np.linspace(0, 60, 25)}
    keys = {"options": {"searches": 4}, "checkpoint": tmp_path / "points"}
    whole = followed(case, vary, options=keys["options"])
    with pytest.raises(KeyboardInterrupt):
        followed(case, vary, progress=kill, **keys)
    with monkeypatch.context() as patched:
        patched.setattr(CycleSearch, "cycles", None)
        assert followed(case, vary, **keys).to_dict() == whole.to_dict()
    monkeypatch.setattr(parallel, "_WORTH_STARTING", 0)
    assert followed(case, vary, options=keys["options"], workers=2).to_dict() == whole.to_dict()


def test_the_folds_of_a_table_lie_at_its_corner(tmp_path):
    """The gain peaks at a tabulated amplitude, so the arms of the branch meet at an angle."""
    rows = [
        f"{f},{amplitude},{gain / np.hypot(1, f / 75)},{-f * np.pi * 0.006 - np.arctan(f / 75)}"
        for f in range(10, 500, 10)
        for amplitude, gain in ((0.02, 0.5), (0.4, 1.0), (0.8, 0.5))
    ]
    (tmp_path / "table.csv").write_text("\n".join(["frequency,amplitude,gain,phase", *rows]))
    case = burner(
        {"type": "fdf", "path": tmp_path / "table.csv", "phase_convention": "lag_negative"}
    )
    window = {"max_frequency": 300, "harmonics": 1}
    result = followed(case, {DAMPING: np.linspace(0, 60, 61)}, options=window | {"searches": 2})
    (fold,) = (each for each in result.bifurcations if each.kind == "fold")
    assert (len(result.branches), fold.loses_stability) == (1, True)
    assert fold.amplitude == pytest.approx(0.4, abs=0.003)
    bistable = [point for point in result.points if point.state == "bistable"]
    assert len(bistable) > 3
    for point in bistable:
        assert point.threshold < 0.4 < point.amplitude
    assert_as_searched(bistable[-1], case, **window)
