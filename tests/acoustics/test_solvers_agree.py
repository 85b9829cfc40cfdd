"""One description serves `run`, `modes` and `cycles`, and nothing passive grows in any of them."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import romflame
from acoustics.solving import C, cone, eigenvalues, helmholtz, orifice, quarter_wave
from rigs import SATURATING, burner, duct, stepped, tube
from romflame.timedomain.discretise import differences

CHAMBERS = {
    "step": [duct(0.3), duct(0.4, 0.06)],
    "cone": [cone(0.7, 0.05, 0.06)],
    "gradient": [duct(0.7, end_temperature=550.0)],
    "wall loss": [duct(0.7, wall_loss=True)],
    "all three": [duct(0.6), cone(0.1, 0.05, 0.06, end_temperature=580.0, wall_loss=True)],
    "orifice": [duct(0.3), orifice(0.01, 0.2, porosity=0.5), duct(0.4)],
    "helmholtz": [duct(0.1), helmholtz(1e-4, 0.008, 0.05, bias_velocity=5.0), duct(0.6)],
    "quarter wave": [duct(0.1), quarter_wave(0.3, 0.01, wall_loss=True), duct(0.6)],
    "heat": [duct(0.3), {"type": "heat", "temperature_ratio": 1.2}, duct(0.4)],
}
CHANGES = {
    "unflanged": {"outlet.reflection": "unflanged"},
    "flanged": {"outlet.reflection": "flanged"},
    "radiating inlet": {"inlet.reflection": "unflanged", "flames.model.tau": 0.0045},
    "damping": {"acoustics.damping": 12.0},
    "entropy": {
        "inlet": {"temperature": 300.0, "velocity": 20.0, "reflection": "choked"},
        "outlet": {"reflection": "choked", "entropy": 0.3},
        "flames.model.tau": 0.002,
    },
}


@pytest.mark.parametrize("name", [*CHAMBERS, *CHANGES])
def test_run_modes_and_cycles_agree(name):
    case = burner(SATURATING, inlet=0.98, outlet=-0.96)
    case["elements"][2:] = CHAMBERS.get(name, [duct(0.7)])
    combustor = romflame.load_combustor(case, overrides=CHANGES.get(name))
    s = max(eigenvalues(combustor, 600), key=np.real)
    result = romflame.run(combustor)
    assert result.state == "limit_cycle"
    assert stepped(combustor).real == pytest.approx(s.real, abs=0.1)
    cycles = romflame.cycles(combustor, max_frequency=600).cycles
    cycle = min(cycles, key=lambda cycle: abs(cycle.frequency - result.frequency))
    assert result.frequency == pytest.approx(cycle.frequency, rel=2e-4)
    assert result.amplitude == pytest.approx(cycle.amplitude, rel=5e-3)


@pytest.mark.parametrize("switch", [{"cold": True}, {"flame_response": False}])
def test_switches_act_in_time(switch):
    outlet = {"numerator": [-5000.0], "denominator": [1.0, 5000.0]}
    case = burner(SATURATING, outlet=outlet, acoustics=switch | {"damping": 5.0})
    s, result = max(eigenvalues(case), key=np.real), romflame.run(case)
    assert result.state == "stable"
    assert stepped(case) == pytest.approx(s, abs=0.05)


def test_a_sharp_resonator_lands_where_modes_puts_it_at_the_coarsest_default_step():
    # The flame's band sets 32 steps to a period of 450 Hz; the resonator has a Q of 400 at 437 Hz.
    silent = romflame.HistoryFlame(lambda u: 0 * u[..., 0], 1e-4, 4, band=450.0, batched=True)
    case = burner(silent, inlet=0.5, outlet=-0.5)
    case["elements"].insert(1, helmholtz(4e-6, 0.002, 0.05, bias_velocity=0.3))
    s = max(eigenvalues(case, 450), key=np.real)
    result = romflame.run(case, overrides={"run.duration": 1.0})
    assert result.dt == pytest.approx(1 / (32 * 450))
    assert stepped(case).imag == pytest.approx(s.imag, abs=0.01 * 2 * np.pi)
    assert stepped(case).real == pytest.approx(s.real, rel=0.02)


def largest_multiplier(acoustics, dt):
    """Of the difference equations, from the eigenvalues of their companion pencil."""
    from scipy.linalg import eigvals

    rows, unknowns = differences(acoustics.system, dt), acoustics.system.unknowns
    oldest = {z: max([lag for row in rows for y, lag in row if y == z]) for z in unknowns}
    places = [(z, 0) for z in unknowns] + [(z, k) for z in unknowns for k in range(1, oldest[z])]
    place = {sample: i for i, sample in enumerate(places)}
    now, before = np.zeros((2, len(place), len(place)))
    for i, row in enumerate(rows):
        for (z, lag), value in row.items():
            if z in oldest:
                (before if lag else now)[i, place[z, max(lag - 1, 0)]] += -value if lag else value
    for i, (z, lag) in enumerate(places[len(rows) :], len(rows)):
        now[i, i] = before[i, place[z, lag - 1]] = 1
    return abs(eigvals(np.linalg.solve(now, before))).max()


lengths, radii = st.floats(0.005, 0.3), st.floats(0.02, 0.05)
lossy = st.booleans()
passive = st.one_of(
    st.builds(duct, lengths, radii, wall_loss=lossy),
    st.builds(cone, st.floats(0.005, 0.1), radii, radii),
    st.builds(orifice, st.sampled_from([0, 0.001, 0.05]), st.sampled_from([0, 1.0])),
    st.builds(helmholtz, st.floats(1e-6, 1e-2), st.floats(0.002, 0.02), st.floats(0.005, 0.1)),
    st.builds(quarter_wave, lengths, st.floats(0.005, 0.02), wall_loss=lossy),
)
ends = st.sampled_from(["closed", "open", "flanged", "unflanged"])


@given(st.lists(passive, min_size=1, max_size=3), ends, ends, st.sampled_from([0.0, 0.05]))
def test_nothing_passive_grows(elements, inlet, outlet, mach):
    if mach:  # the ends that neither gain nor lose energy with flow
        inlet, outlet = (1 - mach) / (1 + mach), -1.0
    case = tube([duct(0.1, 0.02), *elements, duct(0.1)], inlet, outlet, velocity=mach * C)
    acoustics = romflame.load_combustor(case).acoustics
    assert eigenvalues(case, acoustics.max_frequency, 5000).real.max() < 1e-6
    for steps in (4, 24):
        assert largest_multiplier(acoustics, 1 / (steps * acoustics.max_frequency)) < 1 + 1e-6
