"""The extended describing function: tables with harmonics, alone and in the loop."""

import numpy as np
import pytest

import fdf_tables as tables
import rigs
import romflame
from romflame.flame import check_flame, settled_harmonics

F, A = (each.ravel() for each in np.meshgrid(np.arange(20.0, 501, 20), np.linspace(0.1, 1, 19)))


def harmonic(order, f, a):
    """qₖ/A. Its phase turns by more than half a turn between the table's frequencies."""
    return (
        0.3 * a ** (order - 1) * np.exp(0.5j - 2j * np.pi * order * f * 0.009) / (1 + 1j * f / 300)
    )


def fundamental(f, a):
    return tables.saturating(f, a) * np.exp(-2j * np.pi * f * 0.006)


SPELLINGS = {
    "as `response` writes": lambda k, q: {
        f"harmonic {k} gain": abs(q),
        f"harmonic {k} phase [rad]": np.angle(q),
    },
    "multiples of f": lambda k, q: {f"gain_{k}f": abs(q), f"phase ({k}f) [deg]": np.angle(q, True)},
    "complex": lambda k, q: {f"FDF {k}f": q},
}


def extended(folder, spelling="complex", sign=lambda q: q, **keys):
    columns = {"f": F, "amplitude": A, "FDF": sign(fundamental(F, A))}
    for order in (2, 3):
        columns |= SPELLINGS[spelling](order, sign(harmonic(order, F, A)))
    return romflame.load_flame(tables.written(folder / "fdf.csv", columns, **keys))


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return extended(tmp_path_factory.mktemp("fdf"))


def stepped(model, frequency, u, dt=2e-5):
    return settled_harmonics(model.kernel(dt), dt, frequency, u, model.traits.memory)


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_every_spelling_gives_the_harmonics_between_the_points(tmp_path, spelling):
    frequency = np.array([70.0, 250.0])
    found = romflame.response(extended(tmp_path, spelling), frequency, 0.52).arrays["harmonics"]
    expected = [fundamental(frequency, 0.52), *(harmonic(k, frequency, 0.52) for k in (2, 3))]
    np.testing.assert_allclose(found.values[0, :, :3].T / 0.52, expected, rtol=0.01)
    assert abs(found.values[..., 3:]).max() < 1e-4


def test_the_conventions_hold_for_the_harmonics_too(tmp_path):
    model = extended(tmp_path, sign=np.conj, phase_convention="lag_positive", harmonics=2)
    q = model.periodic(np.array([100.0]), np.array([[0, 0.5, 0, 0j]]))[0] / 0.5
    assert q[2] == pytest.approx(harmonic(2, 100, 0.5), rel=0.01)
    assert abs(q[3]) < 1e-4
    assert model.traits.facts["harmonics"] == 2


@pytest.mark.parametrize(("amplitude", "nearest"), [(0.52, 0.52), (0.03, 0.03), (1.7, 1.0)])
def test_in_time_a_sine_gets_them_too_also_beyond_the_amplitudes(model, amplitude, nearest):
    frequency, turn = np.array([25, 70, 233, 490.0]), np.exp(0.7j)
    q = stepped(model, frequency, np.tile([0, amplitude * turn, 0, 0], (4, 1)))
    for k in (2, 3):
        expected = nearest * harmonic(k, frequency, nearest) * turn**k
        np.testing.assert_allclose(q[:, k], expected, rtol=0.015, atol=2e-4 * amplitude)


def test_periodic_is_the_kernel_s_answer_when_u_has_harmonics_itself(model):
    frequency = np.array([90, 140, 60.0])
    u = np.array([[0.05, 0.6, 0.2j, 0.05, 0], [0, 0.9j, 0.1, -0.1, 0], [0, 0, 0.5, 0, 0.1]])
    np.testing.assert_allclose(
        model.periodic(frequency, u), stepped(model, frequency, u), atol=4e-3
    )


def test_it_keeps_the_flame_contract(model):
    check_flame(model)


@pytest.mark.parametrize(  # the errors of harmonics 1 to 3; the first flame has no even ones
    ("truth", "rig", "errors"),
    [
        (rigs.SATURATING, (), (0.01, np.inf, 0.01)),
        # Here harmonics of u act back on those of q, which no table knows.
        ({"type": "g_equation"}, (0.8, -0.6, (0.71, 0.1), 4.0), (0.05, 0.1, 0.3)),
    ],
)
def test_in_the_loop_it_makes_the_harmonics_of_the_true_flame(tmp_path, truth, rig, errors):
    forced = romflame.response(truth, np.arange(20, 501, 20), np.geomspace(0.05, 1.25, 12))
    forced.save(tmp_path, report=False)
    case, table = rigs.burner(truth, *rig), {"type": "fdf", "path": tmp_path / "response.h5"}
    true, found, plain = (
        romflame.run(case, each) for each in (None, table, table | {"harmonics": 1})
    )
    assert true.state == found.state == "limit_cycle"
    for signal in "qp":
        assert (
            abs(np.divide(found.harmonics[signal], true.harmonics[signal]) - 1)[:3] < errors
        ).all()
    assert plain.harmonics["q"][2] < 0.01 * true.harmonics["q"][2]
    [cycle] = (each for each in romflame.cycles(case, table).cycles if each.stable)
    np.testing.assert_allclose(
        cycle.harmonics["q"][:3], found.harmonics["q"][:3], rtol=0.01, atol=1e-5
    )
