"""The true flame stands in for CFD, and its own run in the time loop is the independent answer."""

import json
from pathlib import Path

import numpy as np
import pytest

import romflame
from rigs import SATURATING, burner
from romflame import InputError
from romflame.cli import main
from romflame.io import csv_text

EXAMPLES = Path(__file__).parents[2] / "examples"
BURNER = EXAMPLES / "burner.toml"
TRUTH = romflame.load_flame(SATURATING)
WRONG = SATURATING | {
    "saturation": 1.15 * SATURATING["saturation"],
    "tau": 1.02 * SATURATING["tau"],
}
TWO_CYCLES = {
    "elements.plenum.length": 0.55,
    "elements.chamber.length": 0.15,
    "inlet.reflection": {"numerator": [11_500.0], "denominator": [1.0, 12_000.0]},
}


def answer(result, truth=TRUTH, gain=1.0):
    time, u = result.arrays["time"].values, gain * result.arrays["u"].values
    return {"u": u, "q": truth.drive(u, time[1]), "dt": time[1]}


def until_confirmed(rig, truth=TRUTH, spoil=lambda record: record, most=6, **options):
    records, result = [], romflame.confirm(rig, **options)
    while not (result.confirmed or result.failures) and len(records) < most:
        records.append(spoil(answer(result, truth)))
        result = romflame.confirm(rig, records, **options)
    return result, records


@pytest.fixture(scope="module")
def rig():
    return romflame.load_combustor(burner(WRONG))


@pytest.fixture(scope="module")
def first(rig):
    return romflame.confirm(rig)


@pytest.fixture(scope="module")
def true():
    return romflame.run(burner(SATURATING))


def test_the_first_forcing_starts_smoothly_and_holds_the_predicted_cycle(rig, first):
    predicted = romflame.run(rig)
    assert (first.confirmed, first.amplitude_lower, first.failures) == (False, None, ())
    assert first.amplitude == pytest.approx(predicted.amplitude, rel=3e-3)
    time, u = (first.arrays[name].values for name in ("time", "u"))
    assert u[0] == 0
    assert abs(u[1]) < 1e-4
    last = time > time[-1] - 1 / first.frequency + time[1] / 2
    fundamental = 2 * np.mean(u[last] * np.exp(-2j * np.pi * first.frequency * time[last]))
    assert abs(fundamental) == pytest.approx(1.1 * first.amplitude, rel=1e-6)


def test_a_wrong_model_is_corrected_with_its_harmonics(rig, true):
    result, records = until_confirmed(rig)
    assert abs(result.predicted.amplitude / true.amplitude - 1) > 0.1
    assert result.confirmed
    assert len(records) <= 3
    assert result.amplitude_lower < true.amplitude < result.amplitude_upper
    assert result.amplitude_upper / result.amplitude < 1.0101
    assert result.frequency == pytest.approx(true.frequency, rel=3e-4)
    assert result.harmonics["q"][2] == pytest.approx(true.harmonics["q"][2], rel=0.02)
    assert not [text for text in result.warnings if text.startswith("record")]


@pytest.mark.parametrize("flame", ["table", "ensemble"])
def test_tables_and_ensembles_reach_the_true_cycle(flame):
    members = ["network", {"type": "g_equation", "velocity": 1.25}]
    keys = {"flames.ensemble": {"type": "ensemble", "members": members}}
    rig, truth = romflame.load_combustor(BURNER, flame, keys), romflame.load_flame(BURNER, "truth")
    result, _ = until_confirmed(rig, truth, most=4)
    assert result.confirmed
    assert result.amplitude == pytest.approx(romflame.run(BURNER, "truth").amplitude, rel=0.01)
    assert sum(run.duration for run in result.runs) < 0.5


def test_noise_widens_the_interval_and_lengthens_the_runs(rig, true):
    random = np.random.default_rng(0)

    def noisy(record):
        noise = np.convolve(random.normal(size=len(record["q"])), np.hanning(30), "same")
        return record | {"q": record["q"] + 0.1 * record["q"].std() * noise / noise.std()}

    result, _ = until_confirmed(rig, spoil=noisy, tolerance=0.02)
    assert result.confirmed
    assert all(run.amplitude_lower < true.amplitude < run.amplitude_upper for run in result.runs)
    assert result.runs[0].amplitude_upper / result.runs[0].amplitude > 1.03
    assert result.runs[-1].duration > 2 * result.runs[0].duration


@pytest.mark.parametrize(
    "spoil",
    [
        lambda q, x: q * (1 - 0.3 * np.exp(-x)),
        lambda q, x: q + 0.1 * x,
        lambda q, x: q[: len(q) // 3],
    ],
    ids=["gain", "mean", "cut short"],
)
def test_a_record_that_has_not_settled_is_not_used(rig, first, spoil):
    record = answer(first)
    q = spoil(record["q"], np.linspace(0, 1, len(record["q"])))
    result = romflame.confirm(rig, [record | {"q": q, "u": record["u"][: len(q)]}])
    assert (result.confirmed, result.runs[0].plateaus, result.runs[0].settled) == (False, 0, False)
    assert "has not settled" in result.warnings[0]
    assert result.amplitude == first.amplitude
    assert result.next_duration > first.next_duration


def test_a_record_whose_u_was_not_asked_for_is_named(rig, first):
    weak = romflame.confirm(rig, [answer(first, gain=0.6)])
    assert (weak.confirmed, weak.runs[0].as_asked) == (False, False)
    assert "u is not what was asked for" in weak.warnings[0]
    broadband = romflame.confirm(rig, romflame.force(SATURATING, band=500, duration=0.1))
    assert (broadband.runs[0].plateaus, broadband.amplitude) == (0, first.amplitude)
    assert "nowhere periodic" in broadband.warnings[0]


def test_raw_signals_at_uneven_steps_give_the_same_cycle(rig, first):
    record = answer(first)
    count = len(record["u"])
    kept = np.unique(
        np.arange(0, count, 2) + np.random.default_rng(0).integers(2, size=(count + 1) // 2)
    )
    kept = kept[kept < count]
    raw = {"u": 5 + 5 * record["u"][kept], "q": 900 + 900 * record["q"][kept]}
    found = romflame.confirm(rig, [raw | {"time": 2.5 + kept * record["dt"]}])
    assert found.amplitude == pytest.approx(romflame.confirm(rig, [record]).amplitude, rel=2e-3)


def test_a_raw_record_whose_mean_shifts_with_the_forcing_is_divided_by_its_value_at_rest(
    rig, first
):
    record = answer(first)
    record["q"] -= 0.2 * np.convolve(record["u"] ** 2, np.ones(128) / 128)[: len(record["u"])]
    raw = record | {"u": 5 + 5 * record["u"], "q": 900 + 900 * record["q"]}
    expected = romflame.confirm(rig, [record]).amplitude
    assert record["q"][-128:].mean() < -0.02
    assert romflame.confirm(rig, [raw]).amplitude == pytest.approx(expected, rel=1e-3)


def test_the_forcing_does_not_follow_a_cycle_that_runs_away(rig, first):
    linear = romflame.load_flame(SATURATING | {"saturation": 100.0})
    result, records = until_confirmed(rig, linear, most=4)
    assert not result.confirmed
    assert max(abs(each["u"]).max() for each in records) < 1.5 * (first.amplitude + 1)


def test_another_cycle_can_be_chosen():
    rig = romflame.load_combustor(BURNER, "network", TWO_CYCLES)
    (other,) = romflame.confirm(rig).alternatives
    truth = romflame.load_flame(BURNER, "truth")
    result, _ = until_confirmed(rig, truth, frequency=other.frequency)
    cycles = romflame.cycles(BURNER, "truth", TWO_CYCLES).cycles
    true = min(cycles, key=lambda cycle: abs(cycle.frequency - other.frequency))
    assert result.confirmed
    assert result.amplitude == pytest.approx(true.amplitude, rel=0.01)
    with pytest.raises(InputError, match="no stable cycle lies near the one asked for"):
        romflame.confirm(rig, frequency=30)


def test_a_cycle_that_the_true_flame_lacks_is_refuted(rig):
    result, _ = until_confirmed(rig, romflame.load_flame(SATURATING | {"n": 0.02}))
    assert not result.confirmed
    assert "no stable cycle near the predicted one" in result.failures[0]


def test_what_cannot_be_confirmed_is_refused():
    with pytest.raises(InputError, match=r"no stable limit cycle to confirm \(rest is stable"):
        romflame.confirm(burner(SATURATING, inlet=0.3, outlet=-0.3))
    with pytest.raises(InputError, match="needs a rig with one flame"):
        romflame.confirm(EXAMPLES / "annulus.toml")
    with pytest.raises(InputError, match="tolerance"):
        romflame.confirm(burner(SATURATING), tolerance=0)


def test_the_command_reads_csv_and_its_records_join_a_training(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)

    def command(*words):
        with pytest.raises(SystemExit) as stop:
            main([*map(str, words), "--json"])
        assert stop.value.code == 0
        return json.loads(capsys.readouterr().out)

    truth, runs = romflame.load_flame(BURNER, "truth"), ["run0.csv", "run1.csv"]
    for number, run in enumerate(runs):
        command("confirm", BURNER, *runs[:number], "--out", "out", "--no-report")
        time, u = np.loadtxt("out/excitation.csv", delimiter=",", skiprows=1, unpack=True)
        Path(run).write_text(csv_text({"time": time, "u": u, "q": truth.drive(u.copy(), time[1])}))
    printed = command("confirm", BURNER, *runs, "--out", "out")
    assert printed["confirmed"]
    assert romflame.load_result("out/confirm.h5").to_dict() == printed
    assert Path("out/confirm.html").read_text().count("<figure") == 3

    romflame.force(truth, amplitude=0.5, band=700, duration=0.4).save("first", report=False)
    trained = command("train", "first/records.toml", *runs, "--set=trainer=fir", "--no-report")
    assert trained["leakage"]["passed"]
    assert len(trained["records"]) == 3
