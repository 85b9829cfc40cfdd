import numpy as np
import pytest

import rigs
import romflame
from romflame.flame import FlameModel

FREQUENCY = np.array([30.0, 100.0, 200.0, 300.0])


def flame(**keys):
    return romflame.load_flame({"type": "g_equation", **keys})


def harmonics(model, frequency, amplitude):
    u = np.zeros((len(frequency), 4), complex)
    u[:, 1] = amplitude
    return model.periodic(np.asarray(frequency), u)


def analytic(model, frequency):
    """The linear responses of Schuller, Durox and Candel (2003), in their reduced frequency."""
    cosine = np.sqrt(1 - (model.flame_speed / model.velocity) ** 2)
    w = -2j * np.pi * frequency * model.radius / (model.flame_speed * cosine)
    eta = model.convection_ratio * cosine**2
    if model.shape == "slit":
        return (np.exp(w) - np.exp(eta * w)) / (w * (1 - eta))
    convected = np.expm1(eta * w) / eta if eta else w
    return 2 * (np.expm1(w) - convected) / (w**2 * (1 - eta))


@pytest.mark.parametrize("shape", ["slit", "conical"])
@pytest.mark.parametrize("ratio", [0.0, 1.0, 2.0])
def test_small_amplitudes_converge_to_the_analytic_response_at_second_order(shape, ratio):
    frequency = np.linspace(10, 700, 24)
    errors = []
    for cells in (None, 126):
        model = flame(shape=shape, convection_ratio=ratio, cells=cells, markstein_length=0)
        errors.append(
            abs(model.transfer(2j * np.pi * frequency) - analytic(model, frequency)).max()
        )
    assert errors[0] < 0.008
    assert errors[0] / errors[1] > 3.5


@pytest.mark.parametrize("shape", ["slit", "conical"])
def test_curvature_damps_wrinkles_as_the_linearised_equation_says(shape):
    model, s = flame(shape=shape, cells=189), 2j * np.pi * np.linspace(10, 700, 24)
    sine, radius = model.flame_speed / model.velocity, model.radius
    drift = model.flame_speed * np.sqrt(1 - sine**2)
    diffusion = model.flame_speed * model.markstein_length * sine**2
    # The front is a wave that the flow forces, less a free one that pins it to the rim.
    forced = -s * model.convection_ratio * np.sqrt(sine**-2 - 1) / model.velocity
    free = (drift - np.sqrt(drift**2 + 4 * diffusion * s)) / (2 * diffusion)
    at_tip = [np.exp(k * radius) for k in (forced, free)]
    twice_mean = [2 * np.expm1(k * radius) / (k * radius) for k in (forced, free)]
    first, second = at_tip if shape == "slit" else twice_mean
    expected = (first - second) * drift / radius / (s + drift * forced - diffusion * forced**2)
    np.testing.assert_allclose(model.transfer(s), expected, atol=2e-3)


@pytest.mark.parametrize("shape", ["slit", "conical"])
@pytest.mark.parametrize(("amplitude", "allowed"), [(0.25, 0.005), (1.0, 0.012), (1.5, 0.012)])
def test_large_amplitudes_converge_under_grid_refinement(shape, amplitude, allowed):
    coarse, finer, finest = (
        harmonics(flame(shape=shape, cells=cells), FREQUENCY, amplitude)[:, 1] / amplitude
        for cells in (None, 126, 378)
    )
    assert abs(coarse - finest).max() < allowed
    assert abs(finer - finest).max() < abs(coarse - finest).max() / 3.5


@pytest.mark.parametrize("shape", ["slit", "conical"])
def test_slow_forcing_burns_what_flows_in(shape):
    q = harmonics(flame(shape=shape), [0.2], 0.5)[0]
    np.testing.assert_allclose(abs(q), [0, 0.5, 0, 0], atol=2e-3)


def test_a_uniform_flow_that_reverses_still_burns_all_its_fuel():
    assert abs(harmonics(flame(convection_ratio=0, markstein_length=0), [120.0], 1.5)[0, 0]) < 2e-3


def test_it_saturates_and_makes_harmonics():
    small, large = (abs(harmonics(flame(), [150.0], a)[0]) / a for a in (1e-3, 1.0))
    assert large[1] < 0.6 * small[1]
    assert small[2] < 0.002 < 0.1 < large[2]


@pytest.mark.parametrize("amplitude", [1.5, 10.0])
def test_it_returns_to_rest_after_violent_forcing(amplitude):
    model = flame()
    u = np.append(amplitude * np.random.default_rng(0).normal(size=2000), np.zeros(4000))
    q = model.drive(u, model.traits.dt)
    assert abs(q).max() < 10 * amplitude
    assert abs(q[-100:]).max() < 1e-12


def test_flashback_is_settled_before_it_is_measured():
    model, frequency = flame(), np.array([10.0, 25.0, 50.0, 80.0, 120.0])
    for phase in (1, 1j, -1, -1j):
        q = harmonics(model, frequency, 1.5 * phase) / phase ** np.arange(4)
        np.testing.assert_allclose(q, harmonics(model, frequency, 1.5), atol=2e-3)


def test_compiled_harmonics_match_those_of_a_driven_record():
    model, u = flame(), np.array([[0.05, 0.4 + 0.2j, -0.1j, 0.02]] * len(FREQUENCY))
    expected = FlameModel.periodic(model, FREQUENCY, u, 256)
    np.testing.assert_allclose(model.periodic(FREQUENCY, u), expected, atol=2e-4)


def test_the_type_alone_settles_on_a_limit_cycle_in_compiled_code():
    inlet = {"numerator": [3920.0], "denominator": [1.0, 4000.0]}
    case = rigs.burner({"type": "g_equation"}, inlet, lengths=(0.45, 0.05), ratio=6, velocity=0.4)
    result = romflame.run(case)
    assert result.state == "limit_cycle"
    assert result.flames["burner"].path == "compiled"


@pytest.mark.parametrize(("key", "value"), [("velocity", 0.3), ("markstein_length", 0.05)])
def test_an_impossible_flame_is_refused(key, value):
    with pytest.raises(romflame.InputError, match=f"{key}: expected .* found {value}"):
        flame(**{key: value})
