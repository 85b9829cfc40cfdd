"""The model of a describing function, alone and in the loop."""

import numpy as np
import pytest
from scipy.optimize import fsolve

import fdf_tables as tables
import rigs
import romflame
from romflame.flame import settled_harmonics
from romflame.signals import fit_fir

DENSE = np.linspace(0.02, 1.22, 31)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    def loaded(*arguments, **keys):
        path = tmp_path_factory.mktemp("fdf") / "fdf.csv"
        return romflame.load_flame(tables.written(path, tables.columns(*arguments), **keys))

    return loaded


def forced(model, frequency, amplitude, dt=5e-5):
    """From the kernel, not from the model's formulas."""
    u = np.zeros((len(frequency), 4), complex)
    u[:, 1] = amplitude
    frequency = np.asarray(frequency, float)
    return settled_harmonics(model.kernel(dt), dt, frequency, u, model.traits.memory) / amplitude


@pytest.mark.parametrize("law", [tables.saturating, tables.shifting, tables.not_causal])
def test_a_sine_gets_the_table_s_answer_and_no_harmonics(load, law):
    model, frequency = load(law, np.arange(10.0, 501, 5), DENSE), np.array([45, 118, 123, 287, 480])
    for amplitude in (0.1, 0.52, 1.2):
        q = forced(model, frequency, amplitude)
        np.testing.assert_allclose(q[:, 1], law(frequency, amplitude), rtol=0.015, atol=1e-3)
        assert abs(q[:, [0, 2, 3]]).max() < 5e-4


def test_amplitudes_are_interpolated_in_gain_and_phase(load):
    def turning(f, a):
        return tables.saturating(f, 0) * (1 - a / 2) * np.exp(-1j * a * f / 200)

    model = load(turning, tables.FREQUENCY, [0.1, 1.0])
    assert forced(model, [300], 0.5)[0, 1] == pytest.approx(turning(300, 0.5), rel=0.01)


def test_beyond_its_amplitudes_the_gain_and_then_the_heat_release_is_held(load):
    model = load()
    for amplitude, expected in {0.01: (0.1, 1), 2.0: (0.8, 0.4)}.items():
        answer = tables.saturating(150, expected[0]) * expected[1]
        assert forced(model, [150], amplitude)[0, 1] == pytest.approx(answer, rel=0.005)
        assert model.tabulated(150.0, amplitude) == pytest.approx(answer)
    assert np.isnan(model.tabulated(np.array([5.0, 501.0]), 0.3)).all()
    assert "outside the range" in romflame.response(model, 150, 2.0).warnings[0]


@pytest.mark.parametrize("law", [tables.saturating, tables.ragged])
def test_no_gain_is_invented_above_the_table(load, law):
    model = load(law)
    quiet, edge = model.traits.facts["no_gain_above"], abs(model.tabulated(500.0, 0.1))
    assert quiet <= 750
    for amplitude in (0.001, 0.1):
        assert abs(forced(model, np.linspace(505, quiet, 9), amplitude)[:, 1]).max() < 1.15 * edge
        assert abs(forced(model, np.linspace(quiet, 5000, 20), amplitude)[:, 1]).max() < 0.005


def test_one_amplitude_is_a_linear_transfer_function(load):
    model = load(tables.saturating, tables.FREQUENCY, [0.1])
    assert model.traits.linear
    s = np.array([30 + 600j, -20 + 1500j])
    np.testing.assert_allclose(
        model.transfer(s), tables.saturating(s / (2j * np.pi), 0.1), rtol=0.01
    )
    np.testing.assert_allclose(forced(model, [150], 5.0), forced(model, [150], 0.01), atol=1e-5)


def test_periodic_is_the_kernel_s_answer_to_a_mean_and_several_harmonics(load):
    model, frequency = load(tables.not_causal), np.array([40, 60, 115.0])
    u = np.array([[0.1, 0.5, 0.2j, 0.1], [0, 0.3, 0.3, 0], [-0.05, 0.9j, 0, 0.2]])
    stepped = settled_harmonics(model.kernel(2e-5), 2e-5, frequency, u, model.traits.memory)
    np.testing.assert_allclose(model.periodic(frequency, u), stepped, atol=5e-4)


def test_a_table_that_is_not_causal_says_so(load):
    assert not load().traits.warnings
    traits = load(tables.not_causal).traits
    assert traits.facts["rms_misfit"] < traits.facts["rms_misfit_at_rest"] / 5
    assert "not quite causal" in traits.warnings[0]


def describing_function_answer(model, start, lengths, ratio, inlet=0.95, outlet=-0.9):
    """The limit cycle of two ducts without mean flow, from the table alone."""

    def mismatch(x):
        f, a = x
        cold, hot = (2 * np.pi * f / rigs.sound_speed(300 * r) for r in (1, ratio))
        up, down = inlet * np.exp(-2j * cold * lengths[0]), outlet * np.exp(-2j * hot * lengths[1])
        jump = (1 + up) * (1 - down) / ((up - 1) * (1 + down)) * np.sqrt(ratio)
        miss = jump - 1 - (ratio - 1) * model.tabulated(f, a)
        return miss.real, miss.imag

    return fsolve(mismatch, start)


LOOPS = {
    "smooth": (tables.saturating, np.arange(0.0, 801, 10), DENSE),
    "shifting": (tables.shifting, tables.FREQUENCY, DENSE),
    "ragged": (tables.ragged, tables.FREQUENCY, DENSE[::4]),
    "not causal": (tables.not_causal, tables.FREQUENCY, DENSE),
    "sparse": (tables.saturating, np.arange(50.0, 451, 50), DENSE[::6]),
    "narrow": (tables.saturating, np.arange(100.0, 201, 10), DENSE),
}


@pytest.mark.parametrize(("lengths", "ratio"), [((0.3, 0.7), 2.0), ((0.45, 0.3), 3.0)])
@pytest.mark.parametrize("name", LOOPS)
def test_the_limit_cycle_is_that_of_the_table(load, name, lengths, ratio):
    model = load(*LOOPS[name])
    case = rigs.burner(model, lengths=lengths, ratio=ratio, velocity=1e-3)
    result = romflame.run(case)
    assert result.state == "limit_cycle"
    found = result.frequency, result.amplitude
    expected = describing_function_answer(model, found, lengths, ratio)
    assert found[0] == pytest.approx(expected[0], rel=1e-3)
    assert found[1] == pytest.approx(expected[1], rel=0.01)


@pytest.mark.parametrize(
    ("delay", "corner", "lengths"), [(5e-4, 250, (0.25, 0.5)), (5e-3, 350, (0.115, 0.25))]
)
def test_a_strong_limit_cycle_neither_hunts_nor_feeds_a_second_mode(load, delay, corner, lengths):
    def steep(f, a):
        lags = np.exp(-2j * np.pi * f * delay) / (1 + 1j * f / corner) ** 2
        return 1.8 * lags / (1 + (a / 0.3) ** 2)

    model = load(steep, np.arange(0.0, 801, 10), DENSE)
    result = romflame.run(rigs.burner(model, 0.8, -0.6, lengths, 6.0, velocity=1e-3))
    assert result.state == "limit_cycle"
    found = result.frequency, result.amplitude
    expected = describing_function_answer(model, found, lengths, 6.0, 0.8, -0.6)
    assert found == pytest.approx(expected, rel=0.01)


def test_a_subcritical_table_needs_a_large_kick(load):
    model = load(tables.subcritical, tables.FREQUENCY, DENSE)
    case = rigs.burner(model, velocity=1e-3)
    assert romflame.run(case).state == "stable"
    result = romflame.run(case, overrides={"run.kick": 100})
    assert result.state == "limit_cycle"
    found = result.frequency, result.amplitude
    expected = describing_function_answer(model, found, (0.3, 0.7), 2.0)
    assert found == pytest.approx(expected, rel=0.01)


@pytest.mark.parametrize(
    ("low", "top", "delay"), [(0, 900, 0.003), (20, 500, 3e-4), (2e3, 2.2e3, 0.005)]
)
def test_the_fit_continues_a_response_to_complex_s_and_onto_any_step(low, top, delay):
    frequency = np.linspace(low, top, 200)
    fit = fit_fir(frequency, np.exp(-2j * np.pi * frequency * delay)[:, None] * [1, -0.1])
    s = 2j * np.pi * frequency[20:-20:20] + 40
    expected = np.exp(-s * delay)[:, None] * [1, -0.1]
    assert fit.error < 0.006
    np.testing.assert_allclose(fit.filters.response(s), expected, rtol=0.01)
    for dt in (1 / (24 * top), 1 / (301 * top)):
        taps = fit.filters.on_grid(dt)
        stepped = np.exp(-s[:, None] * np.arange(len(taps)) * dt) @ taps
        np.testing.assert_allclose(stepped, fit.filters.response(s), rtol=2e-3)


@pytest.mark.parametrize("law", [tables.saturating, tables.ragged])
def test_the_tail_of_a_table_adds_no_modes(load, law):
    def listed(flame, growth):
        found = romflame.modes(rigs.burner(flame), max_frequency=480, max_growth=growth).modes
        return [pytest.approx(mode.frequency, abs=5) for mode in found if mode.frequency]

    exact = {"type": "n_tau", "n": 1 / np.hypot(1, 0.5), "tau": 0.003, "cutoff": 150.0}
    true, found = listed(exact, 450), [each.expected for each in listed(load(law), 450)]
    assert all(frequency in true for frequency in found)
    assert all(frequency in found for frequency in listed(exact, 150))


def test_a_tone_above_the_table_does_not_saturate_it(load):
    model, time = load(), np.arange(40_000) * 1e-5
    tone = np.exp(2j * np.pi * 100 * time)
    q = model.drive(0.4 * tone.real + 0.5 * np.cos(2 * np.pi * 2300 * time), 1e-5)
    found = 2 * np.mean((q / tone)[20_000:]) / 0.4
    assert found == pytest.approx(tables.saturating(100, 0.4), rel=0.01)


def test_a_table_of_one_large_amplitude_cannot_call_a_rig_stable(tmp_path):
    rig = rigs.burner(rigs.SATURATING)
    beyond = 1.2 * romflame.run(rig).amplitude
    sines = romflame.response(rigs.SATURATING, range(10, 700, 10), beyond, harmonics=1)
    sines.save(tmp_path, report=False)
    table = {"type": "fdf", "path": tmp_path / "response.csv"}
    assert romflame.run(rig, table).state == "undetermined"
