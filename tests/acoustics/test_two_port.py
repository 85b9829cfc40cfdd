"""A two-port from a table acts like the elements that the table was worked out from."""

import numpy as np
import pytest
import scipy.io
from numpy import pi
from numpy.testing import assert_allclose

import romflame
from acoustics.solving import C, eigenvalues
from rigs import SATURATING, burner, duct, stepped, tube
from romflame.io import csv_text

FREQUENCY = np.linspace(10, 1200, 120)
AREAS = 0.005, 0.002
ENTRIES = {"11": (0, 0), "12": (0, 1), "21": (1, 0), "22": (1, 1)}


def matrices(rows):
    return np.moveaxis(
        np.array([np.broadcast_arrays(*row, rows[0][0] * rows[0][1])[:2] for row in rows]), -1, 0
    )


def pipe(s, length):
    return matrices(
        [
            [np.cosh(s * length / C), -np.sinh(s * length / C)],
            [-np.sinh(s * length / C), np.cosh(s * length / C)],
        ]
    )


def swirler(s, resistance=0.3):
    return pipe(s, 0.04) @ matrices([[1, -resistance - s * 0.1 / C], [0, AREAS[0] / AREAS[1]]])


def muffler(s):
    """A sharp side-branch resonator between two long pipes."""
    branch = 1 / (0.05 + 6 * (s / (2 * pi * 400) + 2 * pi * 400 / s))
    side = matrices([[1 + 0 * s, 0], [-branch, 1]])
    return pipe(s, 0.3) @ np.diag([1, AREAS[0] / AREAS[1]]) @ side @ pipe(s, 0.2)


def whistle(s):
    """Its resistance is negative around 450 Hz."""
    x = s / (2 * pi * 450)
    return swirler(s, 0.3 - 0.6 * 0.4 * x / (1 + 0.4 * x + x * x))


def scattering(transfer):
    """Of pressure waves, by solving for the two that leave."""
    forward, backward = (np.broadcast_to(each, (len(transfer), 2)) for each in ([1, 1], [1, -1]))
    leaving = np.stack([transfer @ [1, -1], -forward], axis=-1)
    return np.linalg.solve(leaving, np.stack([-transfer @ [1, 1], backward], axis=-1))


def in_power(pressure):
    return pressure * np.sqrt(np.divide.outer(AREAS, AREAS))


def columns(values, symbol="T", form=lambda name, x: {name: x}):
    table = {"f": FREQUENCY}
    for entry, (i, j) in ENTRIES.items():
        table |= form(symbol + entry, values[:, i, j])
    return table


def rig(path, table=None, **keys):
    if table is not None:
        path.write_text(csv_text(table))
    element = {"type": "two_port", "name": "part", "path": path, **keys}
    ducts = [
        {"type": "duct", "length": x, "area": a} for x, a in zip((0.4, 0.55), AREAS, strict=True)
    ]
    return tube([ducts[0], element, ducts[1]], 0.9, -0.9)


def all_true_modes(law, deepest=300):
    """By Newton's method from many places, on the exact transfer matrices."""

    def mismatch(s):
        p, u = (pipe(s, 0.55) @ law(s) @ pipe(s, 0.4) @ [1.9, -0.1]).T
        return (p - u) + 0.9 * (p + u)

    s = np.add.outer([-10, -60, -200], 2j * pi * np.arange(10.5, 1100, 3)).ravel()
    for _ in range(60):
        step = mismatch(s) * 1e-3 / (mismatch(s + 1e-3) - mismatch(s))
        s -= step / np.maximum(abs(step) / 30, 1)
    s = s[(abs(step) < 1e-6) & (s.imag > 10 * pi) & (s.imag < 2000 * pi) & (s.real > -deepest)]
    s = s[np.argsort(s.imag)]
    return s[abs(np.diff(s, prepend=0)) > 1e-3]


S = 2j * pi * FREQUENCY


@pytest.mark.parametrize(("noise", "error"), [(0, 0.3), (0.01, 6)])
@pytest.mark.parametrize("law", [swirler, muffler, whistle])
def test_it_has_the_modes_of_its_source_and_no_others(tmp_path, law, noise, error):
    scatter = np.random.default_rng(0).normal(size=(len(S), 2, 2, 2)) @ [1, 1j]
    table = columns(scattering(law(S)) + noise * scatter / 2**0.5, "S")
    case = rig(tmp_path / "part.csv", table)
    assert_allclose(eigenvalues(case), all_true_modes(law), atol=error)
    result = romflame.modes(case, shapes=False)
    assert result.facts["part_fit_passive"] == (law is not whistle)
    assert result.facts["part_fit_rms_error"] == pytest.approx(noise, rel=0.3, abs=4e-4)
    assert ("makes acoustic energy" in " ".join(result.warnings)) == (law is whistle)
    assert str(tmp_path / "part.csv") in result.provenance.files


FORMS = {
    "parts": lambda n, x: {f"{n} real": x.real, f"{n} imag": x.imag},
    "brackets": lambda n, x: {f"Re({n})": x.real, f"Im({n})": x.imag},
    "bars": lambda n, x: {f"|{n}|": abs(x), f"arg {n} [deg]": np.angle(x, True)},
    "subscripts": lambda n, x: {f"T_{n[1:]}_mag": abs(x), f"T_{n[1:]}_phase": np.angle(x)},
    "indices": lambda n, x: {f"t({n[1]},{n[2]})": x},
    "decibels": lambda n, x: {f"{n} [dB]": 20 * np.log10(abs(x)), f"{n} phase": np.angle(x)},
}


@pytest.mark.parametrize("form", [*FORMS, "other sign", "array", "touchstone"])
def test_every_form_gives_the_same_element(tmp_path, form):
    transfer = swirler(S)
    if form == "array":
        scipy.io.savemat(
            tmp_path / "part.mat", {"freq": FREQUENCY, "T": np.moveaxis(transfer, 0, -1)}
        )
        case = rig(tmp_path / "part.mat")
    elif form == "touchstone":  # whose order is S11, S21, S12, S22
        rows = in_power(scattering(transfer)).swapaxes(1, 2).reshape(-1, 4).view(float)
        np.savetxt(tmp_path / "part.s2p", np.c_[FREQUENCY / 1e3, rows], header="kHz S RI R 1")
        case = rig(tmp_path / "part.s2p")
    elif form == "other sign":
        case = rig(tmp_path / "part.csv", columns(transfer.conj()), phase_convention="lag_positive")
    else:
        case = rig(tmp_path / "part.csv", columns(transfer, form=FORMS[form]))
    assert_allclose(eigenvalues(case), all_true_modes(swirler), atol=0.3)


def test_a_table_can_be_held_passive(tmp_path):
    lossless = 1.02 * scattering(swirler(S, 0))
    case = rig(tmp_path / "part.csv", columns(lossless, "S"))
    case["inlet"]["reflection"], case["outlet"]["reflection"] = "closed", "open"
    assert eigenvalues(case).real.min() > 1
    assert eigenvalues(case, overrides={"elements.part.passive": True}).real.max() < 1e-6


@pytest.mark.parametrize("velocity", [2.0, 30.0])
def test_a_table_of_a_duct_runs_like_the_duct_with_a_flame_and_flow(tmp_path, velocity):
    forward, backward = np.exp(-S * 0.15 / (C + velocity)), np.exp(-S * 0.15 / (C - velocity))
    table = columns(matrices([[0 * S, backward], [forward, 0]]), "S")
    (tmp_path / "part.csv").write_text(csv_text(table))
    true, case = (burner(SATURATING, velocity=velocity, run={"max_frequency": 1000}) for _ in "ab")
    case["elements"][:1] = (
        duct(0.1),
        {"type": "two_port", "path": tmp_path / "part.csv"},
        duct(0.05),
    )
    assert_allclose(eigenvalues(case), eigenvalues(true), atol=0.2)
    wanted, found = romflame.run(true), romflame.run(case)
    assert found.state == wanted.state
    assert found.facts["two_port1_fit_passive"]
    if velocity == 2:
        assert found.amplitude == pytest.approx(wanted.amplitude, rel=2e-3)
        assert romflame.cycles(case).cycles[0].amplitude == pytest.approx(
            wanted.amplitude, rel=3e-3
        )


@pytest.mark.parametrize("law", [muffler, whistle])
def test_the_time_loop_agrees_with_modes(tmp_path, law):
    case = rig(tmp_path / "part.csv", columns(law(S)))
    leader = max(all_true_modes(law), key=np.real)
    assert stepped(case, {"run.max_frequency": 1000}) == pytest.approx(
        leader, abs=2e-3 * abs(leader)
    )


def test_a_matrix_measured_across_a_flame_heats_the_gas(tmp_path):
    """Rankine and Hugoniot at rest: p' is kept, and u' grows by (ratio - 1) F."""
    flame = {"type": "n_tau", "n": 0.5, "tau": 0.002, "cutoff": 200.0}
    response = 0.5 * np.exp(-0.002 * S) / (1 + S / (400 * pi))
    table = columns(matrices([[2 + 0 * S, 0], [0, 1 + 3 * response]]))
    (tmp_path / "part.csv").write_text(csv_text(table))
    true, case = (burner(flame, ratio=4.0, velocity=0.0) for _ in "ab")
    case["elements"][1] = {"type": "two_port", "path": tmp_path / "part.csv", "temperature": 1200.0}
    assert_allclose(eigenvalues(case), eigenvalues(true), atol=0.5)


@pytest.mark.parametrize(
    ("table", "keys", "message"),
    [
        (columns(swirler(S).conj()), {}, 'phase_convention = "lag_positive"'),
        (columns(in_power(scattering(swirler(S))), "S"), {}, 'state waves = "power"'),
        (columns(swirler(S)), {"waves": "power"}, "applies to a scattering matrix"),
        (columns(swirler(S)), {"matrix": "scattering"}, "expected the entries S11 to S22"),
        (columns(swirler(S)), {"gain": "T11"}, "by names such as T11"),
        (columns(swirler(S), "M"), {}, "T11 to T22 or S11 to S22"),
        (dict(list(columns(swirler(S)).items())[:4]), {}, "expected T22 as gain and phase"),
        (columns(swirler(S), form=lambda n, x: {f"{n} [Pa s/m]": x}), {}, "without units"),
        (columns(0 * swirler(S)), {}, "at 10 Hz scatters without bound"),
    ],
)
def test_a_table_that_cannot_be_right_is_refused(tmp_path, table, keys, message):
    with pytest.raises(romflame.InputError, match=f"elements.part.*{message}"):
        romflame.load_combustor(rig(tmp_path / "part.csv", table, **keys))


def test_it_works_in_a_sweep_and_in_reports(tmp_path):
    case = rig(tmp_path / "part.csv", columns(swirler(S)))
    swept = romflame.sweep(case, {"elements.0.length": [0.4, 0.5]}, "modes", workers=1)
    first = swept.to_dataframe()["growth_rate"].iloc[0]
    assert abs(all_true_modes(swirler).real - first).min() < 0.3
    for result in (romflame.modes(case), romflame.run(case)):
        result.save(tmp_path / result.kind)
        [page] = (tmp_path / result.kind).glob("*.html")
        assert "part fit rms error" in page.read_text().replace("_", " ")


@pytest.mark.parametrize("text", ["# Hz S RI R 1\n10 0.1 0 0.9\n", "words\n", "# Hz S RI R 1\n"])
def test_a_damaged_touchstone_file_is_refused(tmp_path, text):
    (tmp_path / "part.s2p").write_text(text)
    with pytest.raises(romflame.InputError, match=r"part\.s2p"):
        romflame.load_combustor(rig(tmp_path / "part.s2p"))
