"""Every way to write a table gives the same flame, and every doubt is refused."""

import h5py
import numpy as np
import pandas as pd
import pytest
import scipy.io

import romflame
from fdf_tables import AMPLITUDE, FREQUENCY, columns, saturating, written

F, A = np.meshgrid(FREQUENCY, AMPLITUDE)
VALUES = saturating(F, A)
GAIN, WRAPPED = abs(VALUES), np.angle(VALUES)
PHASE = np.unwrap(WRAPPED)
LONG = columns()
PERCENT = [f"{a:.0%}" for a in A.ravel()]
LISTED = {"amplitudes": AMPLITUDE.tolist()}


def renamed(**changes):
    """The long table, with name=(new name, new values)."""
    return dict(changes.get(name, (name, values)) for name, values in LONG.items())


def wide(gain, phase, values=PHASE):
    table = {"f (Hz)": FREQUENCY}
    for k, a in enumerate(AMPLITUDE):
        names = {"a": a, "k": k + 1, "percent": round(100 * a), "rms": a / 2**0.5}
        table |= {gain.format(**names): GAIN[k], phase.format(**names): values[k]}
    return table


def by_amplitude(values):
    return {"f": FREQUENCY} | {str(a): row for a, row in zip(AMPLITUDE, values, strict=True)}


ORDER = np.random.default_rng(0).permutation(F.size)
AXES = {"f": F.ravel(), "u'/u": A.ravel()}
TEXT_FORMS = {
    "long": (LONG, {}),
    "unsorted": ({name: values[ORDER] for name, values in LONG.items()}, {}),
    "repeated rows": ({name: np.tile(values, 2) for name, values in LONG.items()}, {}),
    "wrapped": (renamed(phase=("Phi", WRAPPED.ravel())), {}),
    "0 to 2 pi": (renamed(phase=("arg(F)", WRAPPED.ravel() % (2 * np.pi))), {}),
    "degrees": (renamed(phase=("phase_deg", np.degrees(WRAPPED).ravel())), {}),
    "stated degrees": (renamed(phase=("phase", np.degrees(PHASE).ravel())), {"phase_unit": "deg"}),
    "decibels": (renamed(gain=("|F| [dB]", 20 * np.log10(GAIN).ravel())), {}),
    "rad/s": (renamed(frequency=("omega [rad/s]", 2 * np.pi * F.ravel())), {}),
    "percent": (renamed(amplitude=("u'/U (%)", 100 * A.ravel())), {}),
    "labels": (renamed(amplitude=("u'/U", [f"A = {a}" for a in A.ravel()])), {}),
    "cells in percent": (renamed(amplitude=("u'/U", PERCENT)), {}),
    "cells and header in percent": (renamed(amplitude=("u'/U [%]", PERCENT)), {}),
    "multiples of pi": (
        renamed(phase=("∠F", WRAPPED.ravel() / np.pi)),
        {"phase_unit": "pi"},
    ),
    "rms by key": (renamed(amplitude=("A", A.ravel() / 2**0.5)), {"amplitude_kind": "rms"}),
    "rms by name": (renamed(amplitude=("u_rms", A.ravel() / 2**0.5)), {}),
    "rms in brackets": (renamed(amplitude=("amplitude (rms)", A.ravel() / 2**0.5)), {}),
    "operating point": (
        renamed(amplitude=("|u'|/U", A.ravel())) | {"U_mean": F.ravel() * 0 + 9},
        {},
    ),
    "lag positive": (
        renamed(phase=("phase", -PHASE.ravel())),
        {"phase_convention": "lag_positive"},
    ),
    "error bars": (LONG | {"gain_std": 0.1 * GAIN.ravel(), "phase error": A.ravel()}, {}),
    "parts": (AXES | {"Re(F)": VALUES.real.ravel(), "Im(F)": VALUES.imag.ravel()}, {}),
    "complex": (AXES | {"FDF": VALUES.ravel()}, {}),
    "own names": (
        dict(zip("wxyz", LONG.values(), strict=True)),
        {"frequency": "w", "amplitude": "x", "gain": 2, "phase": "z"},
    ),
    "wide": (wide("gain_{a}", "phase_{a} [deg]", np.degrees(PHASE)), {}),
    "wide, in brackets": (wide("Gain (A={a})", "Phase (A={a})"), {}),
    "wide, in percent": (wide("G {percent}%", "phi {percent}%"), {}),
    "wide, rms": (wide("gain rms={rms}", "phase rms={rms}"), {}),
    "a column without a name": (renamed(phase=("", PHASE.ravel())), {"phase": 3}),
    "wide, amplitude first": (wide("A = {a} |F|", "A = {a} ∠F"), {}),
    "wide, blank before percent": (wide("Gain {percent} %", "Phase [rad] {percent} %"), {}),
    "amplitude once for each block": (
        renamed(amplitude=("amplitude", np.where(F[0, 0] == F, A, np.nan).ravel())),
        {},
    ),
    "wide, numbered": (wide("gain{k}", "phase{k}"), LISTED),
}


def assert_is_the_table(keys, tolerance=1e-9):
    model = romflame.load_flame({"type": "fdf", **keys})
    assert model.traits.amplitude_range == pytest.approx((0.1, 0.8))
    inner = F[:, 1:-1], A[:, 1:-1]
    np.testing.assert_allclose(model.tabulated(*inner), VALUES[:, 1:-1], atol=tolerance)
    between = inner[0] + 5, inner[1]
    np.testing.assert_allclose(model.tabulated(*between), saturating(*between), atol=2e-3)
    return model


@pytest.mark.parametrize("form", TEXT_FORMS)
def test_text_tables(tmp_path, form):
    table, keys = TEXT_FORMS[form]
    model = assert_is_the_table(written(tmp_path / "fdf.csv", table, **keys))
    assert model.traits.facts["amplitude_kind"] == ("rms" if "rms" in form else "peak")


@pytest.mark.parametrize(("shown", "stored"), [("0%", 1), ("0.0 %", 1), ('0"%"', 100), ("0", 100)])
def test_amplitudes_that_a_workbook_shows_in_percent(tmp_path, shown, stored):
    table = pd.DataFrame(renamed(amplitude=("u'/U [%]", stored * A.ravel())))
    with pd.ExcelWriter(tmp_path / "fdf.xlsx") as book:
        table.to_excel(book, index=False)
        for cell in book.sheets["Sheet1"]["B"]:
            cell.number_format = shown
    assert_is_the_table({"path": tmp_path / "fdf.xlsx"})


def test_a_german_table_as_excel_saves_it(tmp_path):
    changes = {"phase": ("Phase (°)", np.degrees(PHASE).ravel()), "gain": ("Betrag", GAIN.ravel())}
    table = pd.DataFrame(renamed(frequency=("Frequenz", F.ravel()), **changes))
    table.to_csv(tmp_path / "fdf.csv", index=False, encoding="cp1252", sep=";", decimal=",")
    assert_is_the_table({"path": tmp_path / "fdf.csv"})


ARRAY_FORMS = {
    "vectors": ({"freq": FREQUENCY, "amp": AMPLITUDE, "gain": GAIN, "phase": PHASE}, {}),
    "upright": ({"freq": FREQUENCY, "amp": AMPLITUDE, "gain": GAIN.T, "phase": PHASE.T}, {}),
    "grids": ({"f": F.T, "A": A.T, "Gain": GAIN.T, "Phase": WRAPPED.T}, {}),
    "listed": ({"f": F, "Gain": GAIN, "phase": PHASE}, LISTED),
    "complex": ({"f": FREQUENCY, "amplitudes": AMPLITUDE, "FDF": VALUES}, {}),
    "long": (LONG, {}),
}


@pytest.mark.parametrize("suffix", [".h5", ".mat"])
@pytest.mark.parametrize("form", ARRAY_FORMS)
def test_arrays(tmp_path, form, suffix):
    (arrays, keys), path = ARRAY_FORMS[form], tmp_path / f"fdf{suffix}"
    if suffix == ".mat":
        scipy.io.savemat(path, {"flame": arrays})
    else:
        with h5py.File(path, "w") as file:
            file.update(arrays)
    assert_is_the_table({"path": path, **keys})


def test_blocks_side_by_side_and_an_amplitude_that_is_a_whole_number(tmp_path):
    table = {}
    for a, rows in (("0.5", slice(0, 40)), ("1", slice(10, 50))):
        values = saturating(FREQUENCY[rows], float(a))
        table |= {
            f"A = {a} f": FREQUENCY[rows],
            f"Gain {a}": abs(values),
            f"Phase {a}": np.angle(values),
        }
    model = romflame.load_flame(written(tmp_path / "fdf.csv", table))
    np.testing.assert_allclose(
        model.tabulated(200.0, [0.5, 1]), saturating(200, np.array([0.5, 1]))
    )


@pytest.mark.parametrize(
    "model",
    [
        {"A": -1.0, "b": 1.0, "c": 1.0},
        {"A": -np.eye(2)},
        {"A": np.ones((2, 2, 3))},
        {"u": np.ones(999), "level": ["low", "top"]},
    ],
)
def test_a_state_matrix_or_a_signal_beside_a_response_is_no_amplitude(tmp_path, model):
    scipy.io.savemat(tmp_path / "ftf.mat", {"freq": FREQUENCY, "H": VALUES[0], **model})
    flame = romflame.load_flame({"type": "fdf", "path": tmp_path / "ftf.mat"})
    np.testing.assert_allclose(flame.tabulated(FREQUENCY, 1), VALUES[0])


@pytest.mark.parametrize("noise", [0, 0.02])
def test_an_outlier_is_named_and_left_out(tmp_path, noise):
    values = VALUES * (1 + noise * np.random.default_rng(0).normal(size=(*F.shape, 2)) @ [1, 1j])
    keys = written(tmp_path / "fdf.csv", AXES | {"FDF": values.ravel()})
    assert "outlier" not in " ".join(romflame.load_flame(keys).traits.warnings)
    values[1, 11] *= -1.5
    written(tmp_path / "fdf.csv", AXES | {"FDF": values.ravel()})
    model = romflame.load_flame(keys)
    assert "the point at 120 Hz is an outlier" in model.traits.warnings[0]
    between = F[1, 8:15] + 5
    np.testing.assert_allclose(
        model.tabulated(between, 0.4), saturating(between, 0.4), rtol=0.002 + 3 * noise
    )
    kept = romflame.load_flame(keys | {"outliers": "keep"})
    assert kept.tabulated(120.0, 0.4) == pytest.approx(values[1, 11])


@pytest.mark.parametrize(("power", "misfit"), [(8, 0.12), (12, 0.035)])
def test_the_measured_ntnu_flames_load_and_name_their_outlier(public_data, power, misfit):
    path = public_data / f"ntnu/FTF_{power}kW.mat"
    file = scipy.io.loadmat(path)
    frequency, measured = file[f"f_{power}kw"][0], file[f"FTF_{power}kw"][0]
    result = romflame.response({"type": "fdf", "path": path}, frequency, 0.1)
    assert "the point at 2100 Hz is an outlier" in result.warnings[0]
    errors = (result.describing_function[0] - measured)[abs(frequency - 2100) > 1]
    assert np.linalg.norm(errors) < misfit * np.linalg.norm(measured)


def test_a_group_for_each_amplitude(tmp_path):
    with h5py.File(tmp_path / "fdf.h5", "w") as file:
        for k, name in enumerate(["low", "middle", "high"]):
            file.create_group(name).update(f=FREQUENCY, gain=GAIN[k], phase=PHASE[k])
            file[name].attrs["amplitude"] = AMPLITUDE[k]
    assert_is_the_table({"path": tmp_path / "fdf.h5"})


def test_a_file_for_each_amplitude_with_gain_and_phase_on_their_own_grids(tmp_path):
    tables, other = [], np.arange(3.0, 520, 7)
    for k, a in reversed(list(enumerate(AMPLITUDE))):
        phase = np.degrees(np.angle(saturating(other, a)))
        arrays = {"Gain": np.c_[FREQUENCY, GAIN[k]], "Phase": np.c_[other, phase]}
        scipy.io.savemat(tmp_path / f"{k}.mat", arrays)
        tables.append({"path": tmp_path / f"{k}.mat", "amplitude": a})
    assert_is_the_table({"tables": tables, "units": {"Phase": "deg"}}, 1e-4)


def test_gain_and_phase_in_files_or_sheets_of_their_own(tmp_path):
    with pd.ExcelWriter(tmp_path / "fdf.xlsx") as book:
        for name, values in {"gain": GAIN, "phase": PHASE}.items():
            written(tmp_path / f"{name}.csv", by_amplitude(values))
            pd.DataFrame(by_amplitude(values)).to_excel(book, sheet_name=name, index=False)
    assert_is_the_table({name: {"path": tmp_path / f"{name}.csv"} for name in ("gain", "phase")})
    sheets = {name: {"sheet": name} for name in ("gain", "phase")}
    assert_is_the_table({"path": tmp_path / "fdf.xlsx", **sheets})


def test_two_grids_of_different_length_in_one_text_table(tmp_path):
    coarse = np.pad([FREQUENCY[::2], PHASE[0, ::2]], ((0, 0), (0, 25)), constant_values=np.nan)
    table = {"f_gain": FREQUENCY, "gain": GAIN[0], "f_phase": coarse[0], "phase": coarse[1]}
    model = romflame.load_flame(written(tmp_path / "ftf.csv", table))
    assert model.traits.band == 490
    np.testing.assert_allclose(model.tabulated(FREQUENCY[:-1], 1), VALUES[0, :-1], atol=1e-3)


def test_a_table_without_a_header_takes_positions(tmp_path):
    np.savetxt(tmp_path / "fdf.txt", np.column_stack(list(LONG.values())))
    assert_is_the_table({"path": tmp_path / "fdf.txt", "amplitude": "1", "gain": 2, "phase": 3})


@pytest.mark.parametrize("digits", [2, 9])
def test_measured_amplitudes_may_differ_from_frequency_to_frequency(tmp_path, digits):
    f, a = np.meshgrid(FREQUENCY, np.linspace(0.1, 0.8, 15))
    a = (a * np.random.default_rng(0).uniform(0.97, 1.03, a.shape)).round(digits)
    table = {"f": f.ravel(), "amplitude": a.ravel(), "FDF": saturating(f, a).ravel()}
    model = romflame.load_flame(written(tmp_path / "fdf.csv", table))
    np.testing.assert_allclose(model.tabulated(F[1], A[1]), VALUES[1], rtol=0.01)


def test_a_wrapped_phase_survives_gaps_of_more_than_half_a_turn(tmp_path):
    table = columns(frequency=np.array([10, 20, 40, 70, 110, 160, 220, 450.0]))
    table["phase"] = np.angle(saturating(table["frequency"], 0))
    model = romflame.load_flame(written(tmp_path / "fdf.csv", table))
    assert abs(np.angle(model.tabulated(330.0, 0.1) / saturating(330, 0.1))) < 0.05


def test_amplitudes_that_cover_less_are_filled_in_and_reported(tmp_path):
    kept = (LONG["amplitude"] < 0.8) | (LONG["frequency"] <= 250)
    model = assert_is_the_table(
        written(tmp_path / "fdf.csv", {k: v[kept] for k, v in LONG.items()})
    )
    assert model.traits.band == 500
    assert "0.8 the table covers only 10 to 250 Hz" in model.traits.warnings[0]


@pytest.mark.parametrize("name", ["response.csv", "response.h5"])
def test_a_saved_response_reads_back(tmp_path, name):
    frequency, amplitude = np.linspace(50, 500, 10), np.linspace(0.1, 1, 10)
    saved = romflame.response({"type": "g_equation"}, frequency, amplitude)
    saved.save(tmp_path, report=False)
    table = {"type": "fdf", "path": tmp_path / name}
    found = romflame.load_flame(table).tabulated(frequency, amplitude[:, None])
    np.testing.assert_allclose(found, saved.describing_function, atol=1e-12)
    again = romflame.response(table, frequency, amplitude)
    np.testing.assert_allclose(again.describing_function, saved.describing_function, atol=0.01)


def with_value(name, row, value):
    return LONG | {name: np.where(np.arange(F.size) == row, value, LONG[name])}


REFUSED = {
    'phase_convention = "lag_positive"': (renamed(phase=("phase", -WRAPPED.ravel())), {}),
    'phase_convention = "lag_negative"': (LONG, {"phase_convention": "lag_positive"}),
    "0.4 runs the other way": (renamed(phase=("phase", (PHASE * [[1], [-1], [1]]).ravel())), {}),
    'degrees; state phase_unit = "deg"': (
        renamed(phase=("phase", np.degrees(WRAPPED).ravel())),
        {},
    ),
    "reach 80; state their unit": (renamed(amplitude=("amplitude", 100 * A.ravel())), {}),
    "up to 80, which look like percent": (wide("G (A={percent})", "phi (A={percent})"), {}),
    "divide them by the mean velocity": (renamed(amplitude=("u' [m/s]", A.ravel())), {}),
    "found π in the name": (renamed(phase=("phase/2pi", PHASE.ravel() / (2 * np.pi))), {}),
    "each frequency once.*`amplitude`": (renamed(amplitude=("x", A.ravel())), {}),
    "row 9: expected gains of 0 or more.*-3 at 80 Hz": (with_value("gain", 7, -3), {}),
    "row 9: expected frequencies of 0 or more": (with_value("frequency", 7, -80), {}),
    "row 9: found a value without its frequency": (with_value("frequency", 7, np.nan), {}),
    "row 9: found infinity": (with_value("phase", 7, np.inf), {}),
    "found no gain.*'frequency', 'amplitude', 'n'": (renamed(gain=("n", GAIN.ravel())), {}),
    "3 curves but not their amplitudes": (wide("gain{k}", "phase{k}"), {}),
    r"amplitudes \[0.1, 0.2\], found 3": (wide("gain{k}", "phase{k}"), {"amplitudes": [0.1, 0.2]}),
    "at least 3 frequencies": (columns(frequency=[100, 200], amplitude=[0.1]), {}),
    "one of gain and real": (LONG, {"gain": "gain", "real": "phase"}),
    "tables.0: amplitude: this key": (columns(amplitude=[0.1]), {"tables": [{}, {}]}),
    "gian: unknown key": (LONG, {"gian": "gain"}),
}
del REFUSED["tables.0: amplitude: this key"][0]["amplitude"]


@pytest.mark.parametrize("message", REFUSED)
def test_doubtful_tables_are_refused(tmp_path, message):
    table, keys = REFUSED[message]
    with pytest.raises(romflame.InputError, match=message):
        romflame.load_flame(written(tmp_path / "fdf.csv", table, **keys))


def test_a_square_matrix_needs_its_rows_named(tmp_path):
    f, a = np.array([50, 100, 150.0]), AMPLITUDE
    np.savez(tmp_path / "fdf.npz", f=f, amplitude=a, fdf=saturating(f[:, None], a))
    keys = {"type": "fdf", "path": tmp_path / "fdf.npz"}
    with pytest.raises(romflame.InputError, match="square; say with rows"):
        romflame.load_flame(keys)
    model = romflame.load_flame(keys | {"rows": "frequency"})
    assert model.tabulated(150.0, 0.1) == pytest.approx(saturating(150, 0.1))


@pytest.mark.parametrize(
    ("name", "keys", "frequency", "gain", "phase"),
    [
        ("kornilov/Flame_valid_data.h5", {"amplitudes": [0.5, 1, 1.5]}, 200, 0.389, -4.034),
        ("kornilov/FTF.csv", {}, 200, 1.004, np.radians(-225.9)),
        ("brs/ftf_measured.mat", {}, 99.9, 1.803, -2.276),
    ],
)
def test_public_tables(public_data, name, keys, frequency, gain, phase):
    result = romflame.response({"type": "fdf", "path": public_data / name, **keys}, frequency, 1)
    assert result.describing_function[0, 0] == pytest.approx(gain * np.exp(1j * phase), rel=0.04)


def test_the_measured_em2c_flame_gets_its_own_values(public_data):
    amplitudes = [0.269, 0.509, 0.679, 0.848]
    paths = sorted((public_data / "em2c").glob("FlameB_u?.mat"))
    tables = [{"path": path, "amplitude": a} for path, a in zip(paths, amplitudes, strict=True)]
    model = romflame.load_flame({"type": "fdf", "tables": tables})
    for path, amplitude in zip(paths, amplitudes, strict=True):
        frequency, gain = scipy.io.loadmat(path)["Gain"][4:22].T
        found = romflame.response(model, frequency, amplitude).describing_function[0]
        np.testing.assert_allclose(abs(found), gain, atol=0.02)
