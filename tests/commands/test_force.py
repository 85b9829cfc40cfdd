import json
import tomllib
from pathlib import Path

import numpy as np
import pytest

import romflame
from rigs import SATURATING, burner
from romflame.cli import main
from romflame.io import Channel, read_signal

DELAY = {"type": "n_tau", "n": 0.5, "tau": 0.002}


def values(result, name):
    return result.arrays[name].values


def command(*arguments):
    with pytest.raises(SystemExit) as stop:
        main(["force", *map(str, arguments)])
    return stop.value.code


@pytest.mark.parametrize(
    ("band", "lines", "crest"), [(700, range(1, 351), 1.6), ((100, 300), range(50, 151), 1.8)]
)
def test_broadband_is_flat_inside_its_band_and_empty_outside(band, lines, crest):
    result = romflame.force(amplitude=1.5, band=band, duration=0.5, dt=2e-5)
    u = values(result, "u0")
    spectrum = abs(np.fft.rfft(u))
    np.testing.assert_allclose(spectrum[lines], spectrum[lines[0]], rtol=1e-6)
    assert np.delete(spectrum, lines).max() < 1e-6 * spectrum.max()
    assert u[0] == 0
    assert abs(u).max() == pytest.approx(1.5)
    assert result.records[0].crest_factor == pytest.approx(1.5 / u.std())
    assert result.records[0].crest_factor < crest  # random phases give about 3.5


def test_every_part_of_a_broadband_record_holds_the_whole_band():
    quarters = values(romflame.force(band=700, dt=1e-4), "u0").reshape(4, -1)
    power = abs(np.fft.rfft(quarters)[:, 1:175]).reshape(4, 3, -1) ** 2
    np.testing.assert_allclose(power.mean(axis=2), power.mean(), rtol=0.4)


def test_a_seed_repeats_and_records_are_independent():
    first, again, other = (romflame.force(None, None, [1, 1], band=700, seed=s) for s in (3, 3, 4))
    np.testing.assert_array_equal(values(first, "u1"), values(again, "u1"))
    for u in (values(first, "u1"), values(other, "u0")):
        overlap = np.fft.irfft(np.fft.rfft(values(first, "u0")) * np.fft.rfft(u).conj())
        assert abs(overlap).max() < 0.2 * (u @ u)


def test_sines_get_the_flame_s_answer():
    result = romflame.force(DELAY, [100, 250], [0.1, 0.4])
    pairs = [(record.amplitude, record.frequency) for record in result.records]
    assert pairs == [(0.1, 100), (0.1, 250), (0.4, 100), (0.4, 250)]
    time = values(result, "time")
    expected = 0.5 * 0.4 * np.sin(2 * np.pi * 250 * (time - 0.002))
    np.testing.assert_allclose(values(result, "q3")[50:], expected[50:], atol=1e-7)


def test_the_command_saves_records_that_read_back_by_path_and_column(tmp_path, capsys):
    case, out = tmp_path / "flame.toml", tmp_path / "out"
    case.write_text('[flames.slit]\ntype = "g_equation"\n')
    assert command(case, "--amplitude", "0.5,1.5", "--duration", 0.1, "--out", out, "--json") == 0
    printed, saved = json.loads(capsys.readouterr().out), romflame.load_result(out / "force.h5")
    assert printed == saved.to_dict()
    assert printed["band"] == [0, 730]
    record = tomllib.loads((out / "records.toml").read_text())["records"][1]
    u, q = (read_signal(Channel(path=out / record["path"], column=record[key])) for key in "uq")
    assert u.dt == pytest.approx(printed["dt"])
    np.testing.assert_array_equal(q.values, romflame.load_flame(case).drive(u.values, saved.dt))
    inlet = read_signal(Channel(path=out / "excitation.csv", column="u1"))
    assert inlet.dt == pytest.approx(u.dt)
    np.testing.assert_allclose(inlet.values, u.values, atol=1e-12)
    assert (out / "force.html").read_text().count("<img") == 3


def test_the_excitation_alone_is_a_table_of_velocities(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert command("--frequency", 100, "--amplitude", 0.25, "--velocity", 12, "--no-report") == 0
    inlet = read_signal(tmp_path / "excitation" / "excitation.csv")
    assert inlet.unit == "m/s"
    np.testing.assert_allclose(inlet.values, 12 + 3 * np.sin(200 * np.pi * inlet.time), atol=1e-9)
    assert not (tmp_path / "excitation" / "records.toml").exists()


def test_forcing_outside_the_flame_s_band_is_reported():
    result = romflame.force({"type": "g_equation"}, band=2000, duration=0.02)
    assert "2000 Hz lies outside the band" in result.warnings[0]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "expected a band, or a frequency"),
        ({"band": 500, "frequency": 100}, "found both"),
        ({"band": (500, 100)}, r"band.*\[500.0, 100.0\]"),
        ({"band": 500, "amplitude": [0.1, -1]}, "amplitude.*-1"),
        ({"band": 500, "amplitude": np.nan}, "amplitude.*nan"),
        ({"band": 500, "dt": 0.001}, "dt: expected at most 0.0005"),
        ({"band": 500, "duration": 1e12}, "duration of 1e\\+12"),
        ({"band": 500, "duration": 0.005}, "duration: expected at least 0.018"),
        ({"band": 500, "seed": -1}, "seed"),
        ({"band": 500, "budget": 0.01}, "budget: expected at least 0.1 s"),
        ({"band": 500, "budget": -1}, "budget"),
        ({"band": 500, "budget": 1, "duration": 1}, "takes no duration"),
        ({"band": 500, "budget": 1, "amplitude": [0.5, 1]}, "expected one peak"),
        ({"band": 500, "model": DELAY}, "none is given"),
    ],
)
def test_bad_forcing_is_refused(keys, message):
    with pytest.raises(romflame.InputError, match=message):
        romflame.force(DELAY, **keys)


def spectrum_of(result, name="u0"):
    u = values(result, name)
    return np.fft.rfftfreq(len(u), result.dt), abs(np.fft.rfft(u * np.hanning(len(u)))) ** 2


def share_between(result, low, high):
    frequency, power = spectrum_of(result)
    return power[(frequency > low) & (frequency < high)].sum() / power.sum()


@pytest.mark.parametrize("overtones", [True, False])
def test_a_budget_gives_one_smooth_record_within_its_limits(overtones):
    result = romflame.force(budget=0.6, band=700, amplitude=1.3, overtones=overtones)
    u, top = values(result, "u0"), 1400 if overtones else 700
    assert (len(result.records), result.highest_frequency) == (1, top)
    assert 0.599 < values(result, "time")[-1] <= 0.6
    assert abs(u).max() == pytest.approx(1.3)
    assert abs(u[:3]).max() < 1e-5
    assert u[: len(u) // 10].std() < 0.05
    assert share_between(result, 1.1 * top, np.inf) < 1e-8
    assert min(share_between(result, f, f + 150) for f in (100, 250, 400, 550)) > 0.05


def test_a_designed_record_is_judged_for_leakage_and_covers_what_it_forced():
    forced = romflame.force(SATURATING, budget=1, band=500, amplitude=1.2)
    trained = romflame.train({"trainer": "fir", "records": forced})
    assert (trained.leakage.passed, trained.leakage.periodic) == (True, ())
    coverage = romflame.flame.Coverage(tuple(romflame.flame.Region(*r) for r in trained.coverage))
    assert coverage.amplitudes_at(300)[0] < 0.06
    assert coverage.amplitudes_at(300)[1] > 0.9
    assert coverage.amplitudes_at(900)[1] < 0.4  # only overtones and noise reach there
    shuffled = {"trainer": "fir", "records": forced, "split": {"policy": "shuffled"}}
    leakage = romflame.train(shuffled).leakage
    assert not leakage.passed
    assert 1 - leakage.similarity["test"] < (1 - leakage.similarity["reference"]) / 5


def test_the_weak_start_gives_a_raw_record_its_unforced_means():
    (record,) = romflame.force(SATURATING, budget=0.4, band=500).record_tables()
    raw = {"u": 5 + 5 * record["u"], "q": 900 + 900 * (record["q"] - record["u"] ** 2)}
    (found,) = romflame.train({"trainer": "fir", "records": [raw | {"dt": record["dt"]}]}).records
    assert raw["q"].mean() < 820
    assert (found.mean_u, found.mean_q) == pytest.approx((5, 900), rel=0.01)


def test_for_a_rig_the_time_goes_to_its_modes_and_no_flame_is_needed():
    rig = burner(SATURATING, lengths=(0.5, 0.1))
    mode = romflame.modes(rig, overrides={"acoustics.flame_response": False}).modes[0].frequency
    del rig["flames"]
    focused, even = (romflame.force(case, budget=2, band=400) for case in (rig, None))
    near = 0.85 * mode, 1.15 * mode
    assert share_between(focused, *near) > 2 * share_between(even, *near)
    assert focused.flame is None
    assert "where the rig resonates" in focused.headline()


def test_the_next_run_settles_an_undetermined_verdict():
    flame = SATURATING | {"n": 0.3, "cutoff": 400.0}
    rig = burner(flame, inlet=0.9, outlet=-0.8)
    low = romflame.force(flame, amplitude=0.05, band=(250, 600), duration=0.5)
    first = romflame.train({"trainer": "fir", "model": {"history": 0.008}, "records": low}).flame
    true = romflame.run(rig).state
    assert romflame.run(rig, first).state == "undetermined"
    asked = romflame.force(rig, flame="model", model=first, budget=0.5, amplitude=0.05)
    assert "cannot say whether the modes near" in asked.headline()
    training = {"trainer": "fir", "model": {"history": 0.008}, "records": [low, asked]}
    assert romflame.run(rig, romflame.train(training).flame).state == true


def test_the_next_run_goes_where_the_members_of_an_ensemble_disagree():
    members = [{"type": "n_tau", "n": 1, "tau": 0.002, "saturation": s} for s in (0.55, 0.7)]
    members = [each | {"saturation_law": "clip"} for each in members]
    ensemble = {"type": "ensemble", "members": members}
    asked, even = (romflame.force(budget=2, band=400, model=model) for model in (ensemble, None))
    assert values(asked, "u0").std() > 1.1 * values(even, "u0").std()
    assert "disagreement matters most" in asked.headline()


def test_the_command_designs_for_the_rigs_own_model_and_does_not_drive_it(tmp_path, capsys):
    case = Path(__file__).parents[2] / "examples" / "burner.toml"
    assert command(case, "--budget", 0.3, "--amplitude", 2, "--out", tmp_path, "--json") == 0
    assert "no evidence" in json.loads(capsys.readouterr().out)["headline"]
    assert {path.name for path in tmp_path.glob("[!.]*")} == {
        "excitation.csv",
        "force.h5",
        "force.html",
    }
