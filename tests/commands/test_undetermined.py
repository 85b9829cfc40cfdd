"""A verdict claims no more than the flame model and the case support."""

from functools import cache

import numpy as np
import pytest

import fdf_tables as tables
import romflame
from rigs import SATURATING, SUBCRITICAL, burner, duct
from romflame.flame import Region, Traits

DAMPED = {"acoustics.damping": 400.0}
LENGTHS = {"elements.plenum.length": [0.29, 0.3]}


@pytest.fixture
def table(tmp_path):
    """In `burner`, the whole of this flame is unstable near 135 Hz."""

    def written(**grid):
        return burner(tables.written(tmp_path / "fdf.csv", tables.columns(**grid)))

    return written


PARTIAL = {
    "starts above the mode": {"frequency": np.arange(200.0, 501, 10)},
    "starts at a large amplitude": {"amplitude": np.array([1.2, 1.6])},
}


@pytest.mark.parametrize("grid", PARTIAL.values(), ids=PARTIAL)
def test_stable_is_not_said_of_a_mode_that_the_table_lacks(table, grid):
    assert romflame.run(table()).state == "limit_cycle"
    case = table(**grid)
    result = romflame.run(case)
    assert (result.state, result.in_range) == ("undetermined", False)
    assert "romflame force" in result.failures[0] in result.headline()
    assert romflame.cycles(case).state == "undetermined"
    assert romflame.compare(case).flames["model"].state == "undetermined"
    for over in ("run", "cycles", "modes"):
        swept = romflame.sweep(case, LENGTHS, over)
        assert {point.state for point in swept.points} == {"undetermined"}
        assert not swept.failures
    assert "covers" in romflame.modes(case).warnings[-1]
    assert romflame.run(case, overrides=DAMPED).state == "stable"


def test_the_probability_of_instability_allows_for_undetermined_samples(table):
    scatter = [{"key": "elements.plenum.length", "low": 0.29, "high": 0.3}]
    case = table(**PARTIAL["starts at a large amplitude"])
    result = romflame.uncertainty(case, overrides={"uncertain": scatter}, samples=4)
    assert (result.probability.lower, result.probability.upper) == pytest.approx((0, 1))
    assert "undetermined in 100%" in result.headline()


def test_a_table_that_ends_below_the_mode_fails_in_every_command(table):
    case = table(frequency=np.arange(10.0, 81, 5))
    assert romflame.run(case).failures
    assert romflame.cycles(case).failures
    for over in ("run", "cycles"):
        for point in romflame.sweep(case, LENGTHS, over).points:
            assert (point.state != "stable", point.in_range) == (True, False)


def test_an_oscillation_in_a_hole_of_the_table_fails(table):
    result = romflame.run(table(frequency=np.r_[10:91:10, 190:501:10] * 1.0))
    assert not result.in_range
    assert "10 to 90, 190 to 500 Hz" in result.headline()


@cache
def trained(raw=False, **forcing):
    records = romflame.force(SATURATING, amplitude=[0.05, 0.6], duration=0.5, **forcing).arrays
    pairs = [(records[f"u{i}"].values, records[f"q{i}"].values) for i in range(len(records) // 2)]
    dt = float(records["time"].values[1])
    given = [{"u": 2 * (raw + u) if raw else u, "q": raw + q, "dt": dt} for u, q in pairs]
    return romflame.train({"records": given, "trainer": "fir", "model": {"history": 0.016}})


@pytest.mark.parametrize(
    ("forcing", "known", "unknown"),
    [
        ({"band": 400}, [0, 132, 390], [450]),
        ({"band": (250, 700)}, [255, 690], [132, 230]),
        ({"frequency": (100, 250, 400)}, [100, 250, 400], [50, 132, 320]),
        ({"frequency": tuple(range(100, 201, 25))}, [100, 112, 137, 200], [70, 230]),
    ],
)
def test_train_stores_where_the_records_have_forcing(forcing, known, unknown):
    flame = trained(**forcing).flame
    assert all(map(flame.traits.coverage.amplitudes_at, known))
    assert not any(map(flame.traits.coverage.amplitudes_at, unknown))
    assert bool(romflame.run(burner(flame)).failures) == (132 in unknown)


def test_a_model_from_raw_records_holds_near_their_velocity(tmp_path):
    trained(True, band=400).save(tmp_path, report=False)
    flame = {"type": "onnx", "path": tmp_path / "model.onnx"}

    def state(flame, velocity):
        return romflame.run(burner(flame, velocity=velocity), overrides=DAMPED).state

    assert [state(flame, v) for v in (0.0, 1.8, 2.2, 3.0)] == ["stable"] * 3 + ["undetermined"]
    assert state(flame | {"scaling": "none"}, 3.0) == "stable"


def test_entropy_must_be_stated_where_it_decides():
    case = burner({"type": "n_tau", "n": 0.3, "tau": 0.002}, 0.7, "choked", ratio=3, velocity=25)
    case["acoustics"] = {"damping": 60.0}
    stated = [romflame.run(case, overrides={"outlet.entropy": share}).state for share in (0, 1)]
    assert stated == ["stable", "growing"]
    assert "outlet.entropy" in romflame.run(case).headline()
    assert romflame.run(case, overrides={"acoustics.damping": 900.0}).state == "stable"


def limited(**traits):
    gain = np.r_[np.zeros(20), np.ones(21)] / 21
    return romflame.HistoryFlame.fir(2 * gain, 1e-4).declaring(Traits(0, **traits))


@pytest.mark.parametrize(("duration", "state"), [(None, "growing"), (3, "diverged")])
def test_growth_beyond_the_amplitudes_is_out_of_range(duration, state):
    result = romflame.run(burner(limited(amplitude_range=(0, 0.5)), run={"duration": duration}))
    assert (result.state, result.in_range) == (state, False)


def test_an_ensemble_covers_what_all_its_members_do():
    members = [limited(regions=(Region(0, 100), Region(200, 400))), limited(band=300)]
    flame = romflame.load_flame({"type": "ensemble", "members": members})
    assert flame.traits.coverage.bands == [(0, 100), (200, 300)]


def test_the_headline_names_a_strong_harmonic_above_the_band():
    def flame(u):
        return 0.3 * np.tanh(9 * u[..., 30:].mean(axis=-1))

    for band, named in ((3000, False), (250, True)):
        model = romflame.HistoryFlame(flame, 1e-4, 50, None, True, Traits(0, band=band))
        result = romflame.run(burner(model, 0.98, -0.97, (0.2, 0.8), run={"max_frequency": 700.0}))
        assert result.harmonics["u"][2] > 0.15 * result.amplitude
        assert ("Harmonic 3" in result.headline()) == named


def test_a_bistable_rig_lists_its_other_outcome_either_way():
    threshold, cycle = sorted(
        c.amplitude for c in romflame.cycles(burner(SUBCRITICAL), max_amplitude=1.5).cycles
    )[:2]
    resting = romflame.run(burner(SUBCRITICAL))
    [other] = resting.alternatives
    assert (resting.state, other.state) == ("stable", "limit_cycle")
    assert (other.amplitude, other.threshold) == pytest.approx((cycle, threshold))
    assert f"triggered from {threshold:.3g}" in resting.headline()
    start = {"frequency": other.frequency, "amplitude": 1.1 * threshold}
    triggered = romflame.run(burner(SUBCRITICAL, run={"start": start}))
    assert triggered.amplitude == pytest.approx(cycle, rel=0.01)
    assert [each.state for each in triggered.alternatives] == ["stable"]
    assert romflame.run(burner(SATURATING)).to_dict()["alternatives"] == []


TWO_CYCLES = {
    "inlet": {"temperature": 293.0, "velocity": 1.14, "reflection": 0.785},
    "outlet": {"reflection": "unflanged"},
    "acoustics": {"damping": 2.0},
    "elements": [
        duct(0.737, 0.017),
        {"type": "flame", "temperature": 1373.0, "model": "f"},
        duct(0.642, 0.026),
    ],
    "flames": {"f": SATURATING | {"n": 0.456, "tau": 0.00188, "cutoff": 394.0, "saturation": 0.22}},
}


def test_of_two_stable_cycles_a_sweep_leads_with_the_one_reached_from_rest():
    result = romflame.run(TWO_CYCLES)
    [other] = result.alternatives
    start = {"frequency": other.frequency, "amplitude": other.amplitude}
    elsewhere = romflame.run(TWO_CYCLES, overrides={"run.start": start})
    assert elsewhere.amplitude == pytest.approx(other.amplitude, rel=0.01)
    assert other.amplitude > result.amplitude
    [point] = romflame.sweep(TWO_CYCLES, {"run.seed": [0]}, "cycles").points
    assert point.frequency == pytest.approx(result.frequency, rel=1e-3)
    assert romflame.compare(TWO_CYCLES).flames["f"].alternatives == result.alternatives


def test_a_cycle_that_exists_only_through_its_harmonics_and_a_slow_transient():
    def rig(damping, velocity, reflection, *sizes):
        case = TWO_CYCLES | {"flames": {"f": {"type": "g_equation"}}}
        plenum, tube, chamber = (duct(*each) for each in sizes)
        flame = {"type": "flame", "temperature": 1460.0, "model": "f"}
        changes = {"acoustics.damping": damping, "inlet.velocity": velocity}
        changes |= {"inlet.reflection": reflection, "elements": [plenum, tube, flame, chamber]}
        return romflame.run(case, overrides=changes, verify=True)

    for result in (
        rig(13.5, 2.025, 0.879, (0.41, 0.033), (0.04, 0.02), (0.615, 0.039)),
        rig(17.0, 1.277, 0.953, (0.47, 0.021), (0.116, 0.018), (0.607, 0.029)),
    ):
        assert (result.state, result.failures) == ("limit_cycle", ())


def test_a_study_keeps_the_warnings_of_every_point():
    case = burner(SATURATING)
    case["flames"]["odd"] = limited(warnings=("It is odd.",))
    result = romflame.sweep(case, {"elements.burner.model": ["model", "odd"]})
    assert [point.warnings for point in result.points] == [(), ("odd: It is odd.",)]
    assert result.warnings == ("1 of 2 points, of which the first: odd: It is odd.",)


def test_uncertainty_follows_a_mode_through_samples_in_which_another_leads():
    key = "flames.model.tau"
    case = burner(SATURATING, uncertain=[{"key": key, "low": 0.0012, "high": 0.0032}])
    result = romflame.uncertainty(case, samples=16, workers=1)
    assert len(result.modes) > 1
    rates = []
    for sample in result.samples:
        values = {each["key"]: sample[each["key"]] for each in case["uncertain"]}
        found = romflame.modes(case, overrides=values).modes
        rates.append(min(found, key=lambda m: abs(m.frequency - result.frequency.mean)).growth_rate)
    assert result.growth_rate.mean == pytest.approx(np.mean(rates))
    assert min(rates) < 0 < max(rates)
    assert result.amplitude.lower > 0


def test_a_mode_that_leads_in_one_sample_is_followed_through_those_of_a_much_lower_one():
    members = [SATURATING, SATURATING | {"tau": 0.0006, "cutoff": 2000, "n": 0.6}]
    leaders = [romflame.modes(burner(member)).least_stable.frequency for member in members]
    assert leaders[1] > 4 * leaders[0]
    result = romflame.uncertainty(burner({"type": "ensemble", "members": members}))
    assert [mode.samples for mode in result.modes] == [2, 2]


def test_uncertainty_counts_only_samples_that_ran():
    uncertain = [{"key": "elements.plenum.length", "low": -0.1, "high": 0.3}]
    result = romflame.uncertainty(burner(SATURATING, uncertain=uncertain), samples=8, workers=1)
    assert "of 6 samples" in result.headline()
    assert "2 more could not be run" in result.headline()


INVADED = {
    "inlet": {"temperature": 293.0, "velocity": 1.1437, "reflection": 0.7445},
    "outlet": {"reflection": "unflanged"},
    "acoustics": {"damping": 23.733},
    "elements": [
        duct(0.5625, 0.027696),
        {"type": "flame", "temperature": 1810.46, "model": "f"},
        duct(0.11271, 0.026326),
    ],
    "flames": {
        "f": {
            "type": "g_equation",
            "convection_ratio": 1.77,
            "velocity": 1.2721,
            "flame_speed": 0.32297,
        }
    },
    "run": {"max_duration": 10.0},
}
"""A mode near 445 Hz decays at rest, and grows slowly on top of the first cycle."""


def test_a_run_does_not_end_on_a_cycle_that_a_faint_mode_invades():
    result = romflame.run(INVADED)
    assert result.state == "quasi_periodic"
    assert result.second_frequency == pytest.approx(445, rel=0.005)
    short = romflame.run(INVADED, overrides={"run.max_duration": 1.7})
    assert "It may not last: a mode at 444" in short.headline()


def test_the_amplitude_of_a_noisy_run_is_not_that_of_its_last_periods():
    flame = {"type": "n_tau", "n": 0.5, "tau": 0.0031, "cutoff": 90.0, "saturation": 0.08}
    case = burner(flame, 0.9, -0.85, (0.35, 0.65), 3.0)
    quiet = romflame.run(case).amplitude
    for seed in range(4):
        result = romflame.run(case, overrides={"run": {"noise": 0.1, "duration": 3, "seed": seed}})
        assert result.amplitude == pytest.approx(quiet, rel=0.15)
        assert not result.alternatives


@pytest.mark.parametrize("duration", [0.02, 0.1])
def test_a_run_of_a_few_periods_names_neither_chaos_nor_a_harmonic(duration):
    flame = {"type": "n_tau", "n": 1.2, "tau": 0.0031, "cutoff": 200.0, "saturation": 0.3}
    case = burner(flame, 0.9, -0.85, (0.35, 0.65), 3.0)
    result = romflame.run(case, overrides={"run.duration": duration})
    assert result.state in ("growing", "unsettled")
    assert result.frequency in (None, pytest.approx(romflame.run(case).frequency, rel=0.06))


def test_rest_is_no_alternative_if_a_mode_above_the_limit_takes_over():
    result = romflame.run(burner(SATURATING, run={"max_frequency": 90.0}))
    assert (result.state, result.alternatives) == ("unsettled", ())


def test_a_growth_rate_from_large_amplitudes_is_called_extrapolated(table):
    result = romflame.run(table(amplitude=np.array([0.12, 0.3, 0.6, 1.2])))
    assert any("growth rate is extrapolated" in text for text in result.warnings)


def test_response_says_where_a_table_has_a_hole(table):
    case = table(frequency=np.r_[10:91:10, 190:501:10] * 1.0)
    [warning] = romflame.response(case, [50, 140, 300], 0.3).warnings
    assert warning.startswith("140 Hz lies outside")
    for wrong in (True, "high"):
        with pytest.raises(romflame.InputError, match="frequency: expected numbers"):
            romflame.response(case, wrong)
