"""State spaces and tables of modes."""

import h5py
import numpy as np
import pytest
import scipy.io
from numpy import pi
from numpy.testing import assert_allclose
from scipy.linalg import block_diag

import romflame
from acoustics.solving import DENSITY, C, eigenvalues, response
from rigs import GAS, SATURATING, burner, stepped
from romflame.io import csv_text

POLES = np.array([-10 + 900j, -25 + 2300j, -60 + 4100j])
RANDOM = np.random.default_rng(3)
BASIS = RANDOM.normal(size=(6, 6)) * np.array([1, 1e4, 1, 1e-3, 1, 1e2])[:, None]
MODAL = block_diag(*([[p.real, p.imag], [-p.imag, p.real]] for p in POLES))
A = BASIS @ MODAL @ np.linalg.inv(BASIS)
B = BASIS @ RANDOM.normal(size=(6, 2)) * 100
OUT = RANDOM.normal(size=(3, 6)) @ np.linalg.inv(BASIS)
D = np.array([[0.1, 0.0], [0.05, -0.1], [2.0, 0.0]])
S = 2j * pi * np.linspace(0, 900, 19) + 5


def transfer(a, b, c, d=0):
    return np.array([c @ np.linalg.solve(s * np.eye(len(a)) - a, b) + d for s in S])


def saved(folder, arrays, suffix=".npz"):
    path = folder / f"model{suffix}"
    if suffix == ".npz":
        np.savez(path, **arrays)
    elif suffix == ".mat":
        scipy.io.savemat(path, {"sys": arrays})
    else:
        with h5py.File(path, "w") as file:
            file.update(arrays)
    return path


def case_of(path, inputs=("f", "f"), outputs=("left", "right", "mic [Pa]"), flame=SATURATING):
    acoustics = {"type": "state_space", "path": path, "inputs": inputs, "outputs": outputs}
    return {"acoustics": acoustics, "flames": {"f": flame, "g": flame}}


@pytest.mark.parametrize("suffix", [".npz", ".mat", ".h5"])
def test_the_modal_form_answers_like_the_matrices(suffix, tmp_path):
    case = case_of(saved(tmp_path, {"A": A, "B": B, "C": OUT, "D": D}, suffix))
    assert_allclose(response(case, S), transfer(A, B, OUT, D), rtol=1e-8)
    acoustics = romflame.load_combustor(case).acoustics
    assert max(len(each.right.terms) for each in acoustics.system.equations) == 2 + 4
    assert acoustics.max_frequency == pytest.approx(4100 / (2 * pi) / 0.8)
    assert [(each.name, each.units) for each in acoustics.sensors] == [("mic", "Pa")]


@pytest.mark.parametrize("suffix", [".npz", ".mat"])
def test_vectors_a_descriptor_matrix_and_a_missing_d(suffix, tmp_path):
    e = np.eye(6) + 0.1 * np.eye(6, k=1)
    arrays = {"a": e @ MODAL, "b": e @ B[:, 0], "c": OUT[0], "e": e, "Ts": 0.0}
    case = case_of(saved(tmp_path, arrays, suffix), ["f"], ["u"])
    assert_allclose(response(case, S)[:, 0, 0], transfer(MODAL, B[:, 0], OUT[0]), rtol=1e-8)


def test_other_variables_of_a_workspace_are_not_taken_for_matrices(tmp_path):
    arrays = {"A": MODAL, "B": B[:, 0], "C": OUT[0], "c": 340.0, "d": 0.05, "e": 2.7}
    case = case_of(saved(tmp_path, arrays), ["f"], ["u"])
    assert_allclose(response(case, S)[:, 0, 0], transfer(MODAL, B[:, 0], OUT[0]), rtol=1e-8)


def test_a_matrix_in_the_other_letter_case_is_not_dropped(tmp_path):
    arrays = {"a": MODAL, "b": B[:, :1], "c": OUT[:2], "D": [[0.5], [0]]}
    found = response(case_of(saved(tmp_path, arrays), ["f"], ["u", "p"]), S)[:, 0, 0]
    assert_allclose(found, transfer(MODAL, B[:, 0], OUT[0], 0.5), rtol=1e-8)


def test_a_discretised_delay_stays_coupled_while_the_modes_beside_it_do_not(tmp_path):
    a = block_diag(MODAL, 4000 * (np.eye(12, k=-1) - np.eye(12)))
    a[0, -1] = 300.0
    b, c = np.eye(18)[6] * 4000, np.eye(18)[1] + 0.1 * np.eye(18)[-1]
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(18, 18)))[0]
    path = saved(tmp_path, {"A": turn @ a @ turn.T, "B": turn @ b, "C": c @ turn.T})
    case = case_of(path, ["f"], ["u"], {"type": "n_tau", "n": -0.5, "tau": 0.001, "cutoff": 200.0})
    assert_allclose(response(case, S)[:, 0, 0], transfer(a, b, c), rtol=1e-7)
    equations = romflame.load_combustor(case).acoustics.system.equations
    assert sum(len(each.right.terms) <= 4 for each in equations) >= 6
    s = max(eigenvalues(case, 600), key=np.real)
    assert stepped(case) == pytest.approx(s, abs=0.05)


def test_run_modes_and_cycles_agree_with_two_flames_and_damping(tmp_path):
    flame = {"type": "n_tau", "n": -0.5, "tau": 0.002, "cutoff": 100.0, "saturation": 0.1}
    case = case_of(saved(tmp_path, {"A": A, "B": B, "C": OUT, "D": D}), flame=flame)
    case["acoustics"]["damping"] = 3.0
    silent = eigenvalues(case, overrides={"acoustics.flame_response": False})
    assert_allclose(silent, POLES - 3, rtol=1e-9)
    s, result = max(eigenvalues(case, 800), key=np.real), romflame.run(case)
    assert stepped(case).real == pytest.approx(s.real, abs=0.05)
    [cycle] = romflame.cycles(case).cycles
    assert result.amplitude == pytest.approx(cycle.amplitude, rel=2e-3)


def test_a_mode_above_the_nyquist_frequency_does_not_ring_at_its_alias(tmp_path):
    omega = 2 * pi * np.array([200, 10_000 + 320])
    a = block_diag([[-20, omega[0]], [-omega[0], -20]], [[-1, omega[1]], [-omega[1], -1]])
    path = saved(tmp_path, {"A": a, "B": [0, 100, 0, 2e4], "C": [1, 0, 1, 0]})
    case = case_of(path, ["f"], ["u"], {"type": "n_tau", "n": 0.3, "tau": 0.001})
    case["run"] = {"max_frequency": 500.0, "dt": 1e-4}
    s = max(eigenvalues(case, 500), key=np.real)
    assert stepped(case) == pytest.approx(s, abs=0.05)


@pytest.mark.parametrize(
    ("inputs", "outputs", "names"),
    [
        (["f", "f"], ["left", "right", "p"], ["left", "right"]),
        (["f", "g"], ["u", "u", "p"], ["f", "g"]),
        (["f", "f"], ["u", "u", "p"], ["f0", "f1"]),
    ],
)
def test_flames_get_different_names(inputs, outputs, names, tmp_path):
    case = case_of(saved(tmp_path, {"A": A, "B": B, "C": OUT}), inputs, outputs)
    assert [port.name for port in romflame.load_combustor(case).acoustics.flames] == names


@pytest.mark.parametrize(
    ("arrays", "keys", "message"),
    [
        ({"B": B.T}, {}, "B to be 6 x 2, .* found 2 x 6; it looks transposed"),
        ({"A": A[:, :5]}, {}, "A to be 5 x 5, a square, found 6 x 5"),
        ({"A": A * 1j}, {}, "real numbers in A"),
        ({"A": A * np.nan}, {}, "expected a finite number"),
        ({"A": A * 0}, {}, "only poles at zero"),
        ({"A": np.zeros((0, 0))}, {}, "at least one state"),
        ({"D": np.ones((2, 2))}, {}, "D to be 3 x 2"),
        ({"Ts": 1e-4}, {}, "continuous time without delays, found Ts = 0.0001"),
        ({"InputDelay": [0, 0.002]}, {}, "found InputDelay = 0.002"),
        ({"E": np.diag([1, 1, 1, 1, 1, 0])}, {}, "found rank 5 of 6"),
        ({}, {"acoustics.outputs": ["a", "b"]}, "C to be 2 x 6"),
        ({}, {"acoustics.outputs": ["a"]}, "each of the 2 inputs, found 1"),
        ({}, {"acoustics.outputs": ["a", "a", "p"]}, "found 'a' twice"),
        ({}, {"acoustics.outputs": ["a", "b", "p/2"]}, "without dots or slashes"),
        ({}, {"acoustics.inputs": ["f", "h"]}, "no flame is named 'h'"),
        ({}, {"acoustics.cold": True}, "acoustics.cold: unknown key"),
        ({}, {"acoustics.type": "statespace"}, "found type 'statespace', expected one of"),
        ({}, {"outlet.reflection": "open"}, "outlet: expected none"),
    ],
)
def test_bad_state_spaces_are_refused(arrays, keys, message, tmp_path):
    case = case_of(saved(tmp_path, {"A": A, "B": B, "C": OUT} | arrays))
    with pytest.raises(romflame.InputError, match=message):
        romflame.load_combustor(case, overrides=keys)


def test_acoustics_that_grow_alone_are_pointed_out(tmp_path):
    case = case_of(saved(tmp_path, {"A": A + 15 * np.eye(6), "B": B, "C": OUT}))
    assert "grow without any flame, by 5 1/s" in romflame.load_combustor(case).all_warnings[0]


def test_the_ten_mode_rijke_tube_of_dynamodels(public_data):
    heater = {"type": "heckl", "gain": 4.0, "tau": 0.0015}
    case = case_of(public_data / "galerkin-rijke/tube.mat", ["f"], ["u", "microphone"], heater)
    result = romflame.run(case)
    assert result.frequency == pytest.approx(198.67, rel=3e-4)
    assert result.harmonics["microphone"][:2] == pytest.approx([4391.6, 6689.4], rel=5e-3)


def tube_table(folder, changes=None, **keys):
    """A closed-open tube of 1 m and unit area, with a flame of 1% expansion at 0.3 m."""
    k = pi * (np.arange(4) + 0.5)
    columns = {
        "Frequency (kHz)": k * C / 2e3 / pi,
        "damping": np.zeros(4),
        "volume": np.full(4, 0.5),
    }
    columns |= {"wire": np.cos(0.3 * k), "wire_gradient": -k * np.sin(0.3 * k), "wall": np.ones(4)}
    columns = {name: each for name, each in (columns | (changes or {})).items() if each is not None}
    (folder / "modes.csv").write_text(csv_text(columns))
    acoustics = {"type": "mode_table", "path": folder / "modes.csv", "inputs": ["f"]}
    acoustics |= {"outputs": ["wire", "wall"], "power": 0.01 * 3.5 * 101325, "mass_flux": DENSITY}
    flames = {"f": {"type": "n_tau", "n": 1.0, "tau": 0.002}}
    return {"gas": GAS, "acoustics": acoustics | keys, "flames": flames}


def test_a_table_of_a_tubes_modes_grows_like_the_tube(tmp_path):
    case = tube_table(tmp_path)
    ducts = burner(case["flames"]["f"], "closed", "open", ratio=1.01, velocity=0.0)
    wanted = eigenvalues(ducts, 500).real
    assert_allclose(eigenvalues(case, 500).real, wanted, atol=0.04 * abs(wanted).max())
    ducts["probes"] = [{"name": "wall", "x": 0.0}]
    ducts["elements"][1]["temperature_ratio"] = 1.0001
    s = [2j * pi * 90]
    assert response(case, s)[0, 1] == pytest.approx(100 * response(ducts, s)[0, 1], rel=0.02)


@pytest.mark.parametrize(
    ("name", "value"), [("damping [1/ms]", 0.02), ("growth_rate", -20), ("damping ratio [%]", 0)]
)
def test_damping_in_each_form(name, value, tmp_path):
    omega = pi * C * (np.arange(4) + 0.5)
    changes = {"damping": None, name: np.full(4, value) if value else 2000 / omega}
    case = tube_table(tmp_path, changes, flame_response=False)
    assert_allclose(eigenvalues(case), -20 + 1j * omega, rtol=1e-9)


@pytest.mark.parametrize(
    ("changes", "keys", "message"),
    [
        ({"wall": None}, {}, "nothing named 'wall'"),
        ({"damping": None}, {}, "a column named 'damping'"),
        ({"damping": None, "damping [Hz]": np.ones(4)}, {}, "found the unit 'Hz'"),
        ({"Frequency (kHz)": [0.1, 0.2, 0, 0.4]}, {}, "row 4: expected more than 0"),
        ({"wire": np.full(4, 1j)}, {}, "two standing ones"),
        ({"wire_gradient": None}, {}, "'wire_gradient' for every flame"),
        ({}, {"effective_length": 0.1}, "either the key `effective_length`"),
        ({"volume": None, "volume [cm3]": np.ones(4)}, {}, "in m3, found 'cm3'"),
        ({}, {"volume": 1.0}, "found both"),
        ({}, {"power": [1.0, 2.0]}, "power: expected one number, or one for each of the 1"),
    ],
)
def test_bad_tables_are_refused(changes, keys, message, tmp_path):
    with pytest.raises(romflame.InputError, match=message):
        romflame.load_combustor(tube_table(tmp_path, changes, **keys))


def test_an_hdf5_file_with_vectors_must_say_which_way_it_is_stored(tmp_path):
    case = case_of(saved(tmp_path, {"A": A.T, "B": B[:, 0], "C": OUT[0]}, ".h5"), ["f"], ["u"])
    with pytest.raises(romflame.InputError, match="transposed = true"):
        romflame.load_combustor(case)
    case["acoustics"]["transposed"] = True
    assert_allclose(response(case, S), transfer(A, B[:, :1], OUT[:1]), rtol=1e-8)
