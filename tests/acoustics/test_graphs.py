"""Junctions and branches against closed forms, and random graphs against the energy balance."""

import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from numpy import cosh, sinh, tanh
from numpy.testing import assert_allclose

import romflame
from acoustics.solving import (
    C,
    branch,
    eigenvalues,
    helmholtz,
    junction,
    orifice,
    quarter_wave,
    roots_near,
)
from acoustics.test_solvers_agree import largest_multiplier
from rigs import SATURATING, burner, duct, stepped, tube


def test_a_dead_end_adds_its_admittance():
    side = branch("side", "tee", duct(0.25, 0.03), reflection="closed")
    found = eigenvalues(tube([duct(0.3), junction("tee"), duct(0.7)], branches=[side]))

    def volume_flow(s):
        k = s / C
        admittance = 0.05**2 * (tanh(0.3 * k) + 1 / tanh(0.7 * k)) + 0.03**2 * tanh(0.25 * k)
        return admittance * cosh(0.3 * k) * sinh(0.7 * k) * cosh(0.25 * k)

    assert len(found) == 7
    assert_allclose(found, roots_near(volume_flow, found + 1), atol=1e-6)


@pytest.mark.parametrize("velocity", [0.0, 30.0])
def test_two_equal_ducts_side_by_side_act_as_one_and_add_the_modes_of_their_loop(velocity):
    half = duct(0.4, 0.05 / np.sqrt(2))
    elements = [duct(0.3), junction("split"), half, junction("merge"), duct(0.23)]
    bypass = branch("bypass", "split", half, to="merge", share=0.5)
    found = eigenvalues(tube(elements, 0.8, -0.9, velocity, branches=[bypass]))
    loop = 1j * np.pi * C * (1 - (velocity / C) ** 2) / 0.4 * np.array([1, 2])
    expected = np.r_[eigenvalues(tube([duct(0.93)], 0.8, -0.9, velocity)), loop]
    assert_allclose(found, expected[expected.imag.argsort()], atol=1e-5)


def test_a_junction_alone_changes_nothing():
    case, cut = burner(SATURATING, velocity=20.0), burner(SATURATING, velocity=20.0)
    cut["elements"][2:] = [duct(0.3), junction("idle"), duct(0.4)]
    assert_allclose(eigenvalues(cut), eigenvalues(case), atol=1e-6)


def diluted(share=0.4, **keys):
    """Air that goes round the flame, and joins its gas again."""
    case = burner(SATURATING, 0.98, -0.98, ratio=3.0, **keys)
    plenum, flame, _ = case["elements"]
    rest = [duct(0.2, name="primary"), junction("holes"), duct(0.5, name="dilution")]
    case["elements"] = [plenum, junction("dome"), duct(0.05), flame, *rest]
    liner = duct(0.25, 0.02, name="casing")
    return case | {"branches": [branch("bypass", "dome", liner, to="holes", share=share)]}


def test_streams_mix_by_their_enthalpy_and_keep_their_mass():
    flows = {s.element: s.flow for s in romflame.load_combustor(diluted()).acoustics.segments}
    assert flows["dilution"].temperature == pytest.approx(0.6 * 900 + 0.4 * 300, rel=1e-4)
    shares = [flows[name].mass_flow for name in ("primary", "casing", "dilution")]
    assert np.divide(shares, flows["plenum"].mass_flow) == pytest.approx([0.6, 0.4, 1])


def test_run_modes_and_cycles_agree_on_a_bypass_with_a_further_outlet(tmp_path):
    case = diluted()
    case["branches"].append(branch("bleed", "dome", duct(0.3, 0.01), reflection="open", share=0.05))
    overrides = {"flames.model.n": 2.0, "flames.model.tau": 0.002, "run.max_frequency": 800}
    result = romflame.run(case, overrides=overrides, verify=True)
    assert result.state == "limit_cycle"
    assert {check.against for check in result.verification} == {"half the step", "modes", "cycles"}
    assert not result.failures
    result.save(tmp_path, report=False)
    assert romflame.load_result(tmp_path / "run.h5").layout == result.layout


SLIPS = {
    r"no junction is named 'domes'; did you mean": {"branches.bypass.from": "domes"},
    r"branches.bypass.to: no junction is named 'casing'": {"branches.bypass.to": "casing"},
    r"bypass.*loose end": {"branches.bypass.to": None},
    r"bypass.*expected a \[ring\]": {"branches.bypass.next_sector": True},
    r"bypass.*would return to": {"branches.bypass.from": "holes", "branches.bypass.to": "dome"},
    r"bypass.*cannot leave by a closed end": {
        "branches.bypass.to": None,
        "branches.bypass.reflection": "closed",
    },
    r"burner: a flame needs a share": {"branches.bypass.share": 1.0},
    r"does not add up at dome.*1.2 for a, b": {
        "branches": [branch(name, "dome", duct(0.1), to="holes", share=0.6) for name in "ab"]
    },
}


@pytest.mark.parametrize("message", SLIPS)
def test_a_graph_that_cannot_be_is_refused_by_name(message):
    with pytest.raises(romflame.InputError, match=message):
        romflame.load_combustor(diluted(), overrides=SLIPS[message])


ducts = st.builds(duct, st.floats(0.02, 0.4), st.floats(0.03, 0.06))
fittings = st.one_of(
    st.builds(orifice, st.sampled_from([0.0, 0.02]), st.sampled_from([0.0, 1.0])),
    st.builds(helmholtz, st.floats(1e-5, 1e-3), st.floats(0.004, 0.02), st.floats(0.01, 0.1)),
    st.builds(quarter_wave, st.floats(0.05, 0.3), st.floats(0.005, 0.02)),
)


@st.composite
def graphs(draw):
    """Up to three junctions with bypasses, dead ends and further outlets, and at times a ring."""
    names = ["a", "b", "c"][: draw(st.integers(1, 3))]
    elements, branches = [duct(0.2)], []
    for name in names:
        elements += [junction(name), draw(ducts)]
    for number in range(draw(st.integers(1, 3))):
        start = draw(st.integers(0, len(names) - 1))
        share = draw(st.sampled_from([0.0, 0.1, 0.3]))
        # A flow can only go on downstream, or leave by an end that takes no energy in or out.
        ends = [{"to": name} for name in (names[start + 1 :] if share else names)]
        ends += [{"reflection": "open"}] + [{"reflection": "closed"}] * (not share)
        inside = [draw(ducts), *draw(st.lists(fittings, max_size=1)), draw(ducts)]
        end = draw(st.sampled_from(ends))
        branches.append(branch(f"line{number}", names[start], *inside, share=share, **end))
    tables = {"branches": branches}
    if draw(st.integers(0, 2)) == 0:
        arc = branch("arc", names[0], draw(ducts), to=names[-1], next_sector=True)
        tables = {"branches": [*branches, arc], "ring": {"count": draw(st.integers(2, 3))}}
    return elements, tables


@given(graphs(), st.sampled_from([0.0, 0.02, 0.12]), st.sampled_from(["sudden", "lossless"]))
def test_no_passive_graph_grows(graph, mach, expansion):
    elements, tables = graph
    tables |= {"acoustics": {"expansion": expansion}, "run": {"max_frequency": 600}}
    case = tube(elements, (1 - mach) / (1 + mach), "open", mach * C, **tables)
    combustor = romflame.load_combustor(case)
    found = romflame.modes(combustor, max_growth=1000, shapes=False)
    assert max(mode.growth_rate for mode in found.modes + found.beyond) < 1e-6
    assert largest_multiplier(combustor.acoustics, 1 / (4 * 600)) < 1 + 1e-6


@given(st.floats(0.05, 0.95), st.floats(0.01, 0.15), ducts, ducts, ducts)
def test_lossless_junctions_keep_the_energy_at_any_mach_number(share, mach, first, second, third):
    elements = [duct(0.2, 0.03), junction("split"), first, junction("merge"), third]
    bypass = branch("bypass", "split", second, to="merge", share=share)
    tables = {"branches": [bypass], "acoustics": {"expansion": "lossless"}}
    case = tube(elements, (1 - mach) / (1 + mach), 0.0, mach * C, **tables)
    leaving = romflame.load_combustor(case).acoustics.segments[2].flow.mach
    # The inlet passes no fluctuation of mass, and this outlet none of total enthalpy.
    neutral = {"outlet.reflection": -(1 + leaving) / (1 - leaving)}
    assert abs(eigenvalues(case, overrides=neutral).real).max() < 1e-6


@settings(max_examples=15)
@given(graphs(), st.floats(0.5, 2), st.floats(0.001, 0.005), st.sampled_from([0.0, 2.0, 10.0]))
def test_run_agrees_with_modes_on_active_graphs(graph, gain, delay, velocity):
    elements, tables = graph
    flame = {"type": "n_tau", "n": gain, "tau": delay, "cutoff": 150.0}
    case = burner(flame, ratio=3.0, velocity=velocity, run={"max_frequency": 600}, **tables)
    case["elements"][2:] = elements
    linear = {"nonlinear": False}
    case["branches"] = [
        each | {"elements": [e if e["type"] == "duct" else e | linear for e in each["elements"]]}
        for each in case["branches"]
    ]
    # A mode beyond run.max_frequency may grow too, and must not be the one that leads.
    first, *others = sorted([*eigenvalues(case, 2400, None), 0j], key=lambda s: -s.real)
    rival = max([0, *(s.real for s in others if abs(first - s) > 1e-6)])
    assume(first.real > rival + 1 and first.imag < 2 * np.pi * 480)
    result, found = romflame.run(case), stepped(case, {"run.tolerance": 2e-4})
    assert result.state == "growing"
    assert found.real == pytest.approx(first.real, abs=0.1, rel=5e-3)
    assert found.imag == pytest.approx(first.imag, rel=2e-3)
    if rival < first.real / 2:  # or the run ends before the leader stands out
        assert result.frequency == pytest.approx(first.imag / (2 * np.pi), rel=2e-3)
