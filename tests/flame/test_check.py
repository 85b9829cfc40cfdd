import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path

import numpy as np
import pytest

import romflame
from romflame.flame import DenseNetwork, FlameModel, Kernel, Traits, check_flame

EXAMPLES = Path(__file__).parents[2] / "examples"
CASE = EXAMPLES / "flames.toml"
FLAMES = romflame.load_case(CASE).flames


def test_the_example_has_every_built_in_type_but_the_networks():
    offers = romflame.Registry.installed().flame_types.offers
    built_in = {name for name, offer in offers.items() if offer.plugin.startswith("romflame:")}
    assert {flame["type"] for flame in FLAMES.values()} == built_in - {"onnx"}


@pytest.mark.parametrize("name", FLAMES)
def test_each_flame_of_the_example_keeps_the_contract_and_drives_the_same_mode(name):
    check_flame(romflame.load_flame(CASE, name))
    result = romflame.run(CASE, name)
    assert result.state == ("growing" if name == "impulse" else "limit_cycle")
    assert result.frequency == pytest.approx(158, rel=0.02)
    assert result.flames["burner"].path == "compiled"
    assert not result.warnings


def test_the_example_s_table_is_that_of_its_slit_flame():
    frequency, amplitude = np.linspace(25, 600, 24), np.linspace(0.05, 1.05, 11)
    table = romflame.load_flame(CASE, "table").tabulated(frequency, amplitude[:, None])
    fresh = romflame.response(CASE, frequency, amplitude).describing_function
    np.testing.assert_allclose(table, fresh, atol=1e-6)


@pytest.mark.parametrize("band", [None, 700.0])
def test_networks_keep_the_contract(band):
    random = np.random.default_rng(0)
    weights = [random.normal(size=shape) / shape[1] ** 0.5 for shape in ((8, 100), (4, 8), (1, 4))]
    network = DenseNetwork.stack(weights, [random.normal(size=len(w)) / 3 for w in weights])
    check_flame(romflame.HistoryFlame(network, 5e-5, 100, band))


def test_a_conical_flame_keeps_the_contract():
    keys = {"shape": "conical", "radius": 0.011, "velocity": 1.3, "convection_ratio": 1}
    check_flame(romflame.load_flame({"type": "g_equation", **keys}))


def lag_output(share, state, u):
    return state[0] + share[0] * (u - state[0])


def lag_advance(share, state, u):
    state[0] = 2 * lag_output(share, state, u) - state[0]


@dataclass(frozen=True)
class Lag(FlameModel):
    """A sound model in plain Python, with parts to break."""

    output: object = lag_output
    advance: object = lag_advance
    memory: float = 0.01
    state_size: int = 1
    fixed_step: float | None = None

    @property
    def traits(self):
        return Traits(memory=self.memory)

    def kernel(self, dt):
        dt = self.fixed_step or dt
        return Kernel(self.output, self.advance, np.array([dt / (0.002 + dt)]), self.state_size)


class WrongSign(Lag):
    def transfer(self, s):
        return 1 / (1 - 0.001 * s)


class OnlyOnTheAxis(Lag):
    def transfer(self, s):
        return 1 / (1 + 0.001j * s.imag)


class WrongPeriodic(Lag):
    def periodic(self, frequency, u, samples=64):
        return u


class LooksAhead(Lag):
    def drive(self, u, dt):
        return np.roll(super().drive(u, dt), -3)


CALLS = count()


def counting(share, state, u):
    return u * (1 + 1e-6 * next(CALLS))


def offset(share, state, u):
    return 1 + u


def committing(share, state, u):
    state[0] = lag_output(share, state, u)
    return state[0]


def root(share, state, u):
    return u if u >= 0 else np.nan


def whole_numbers(share, state, u):
    return u * (2**62 * len(state) * 4 > 0)


def test_a_sound_plain_model_passes():
    check_flame(Lag())


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (Lag(output=offset), "not at rest at zero: q reaches 1"),
        (Lag(output=counting), "not repeatable"),
        (Lag(output=committing), "output is not pure"),
        (Lag(output=root), "NaN"),
        (Lag(output=lambda *arguments: lag_output(*arguments)), "cannot be pickled"),
        (Lag(state_size=0), "is state_size too small"),
        (Lag(memory=0.001), "memory is too short"),
        (Lag(memory=np.nan), "traits.memory"),
        (Lag(fixed_step=3e-5), "must state it as Kernel.dt"),
        (WrongSign(), "transfer differs"),
        (OnlyOnTheAxis(), "transfer differs"),
        (WrongPeriodic(), "periodic differs"),
        (LooksAhead(), "not causal"),
    ],
)
def test_broken_models_fail(model, message):
    with pytest.raises(AssertionError, match=message):
        check_flame(model)


def test_compiled_code_that_means_something_else_fails():
    import numba

    @numba.njit
    def idle(share, state, u):
        pass

    # Python's whole numbers do not overflow.
    with pytest.raises(AssertionError, match="py_func differ"):
        check_flame(replace(Lag(), output=numba.njit(whole_numbers), advance=idle))


def test_a_third_party_flame_is_installed_and_selected_by_config(tmp_path):
    source, target = shutil.copytree(EXAMPLES / "plugin", tmp_path / "source"), tmp_path / "site"
    offline = ["--no-build-isolation", "--no-deps", "--no-index", "--disable-pip-version-check"]
    install = [sys.executable, "-m", "pip", "install", *offline, "--target", target, source]
    subprocess.run(install, check=True, capture_output=True)
    case = tmp_path / "case.toml"
    case.write_text(CASE.read_text() + '\n[flames.mine]\ntype = "lagging"\ntau = 0.004\n')
    options = {"env": os.environ | {"PYTHONPATH": str(target)}, "cwd": tmp_path, "text": True}

    command = [Path(sys.executable).with_name("romflame"), "run", case, "--flame", "mine"]
    result = json.loads(subprocess.check_output([*command, "--json", "--no-report"], **options))
    assert result["flames"]["burner"]["path"] == "compiled"
    lags = {"numerator": [1], "denominator": [1e-12, 4e-9, 6e-6, 4e-3, 1]}
    same = romflame.run(CASE, overrides={"flames.slit": {"type": "transfer", **lags}})
    assert result["growth_rate"] == pytest.approx(same.growth_rate, abs=0.1)

    subprocess.run([sys.executable, "-m", "pytest", "-q", source], check=True, **options)


@pytest.mark.parametrize("name", ["pyproject.toml", "romflame_lagging.py", "test_lagging.py"])
def test_the_manual_shows_the_example_plugin_as_it_is(name):
    manual = (EXAMPLES.parent / "docs" / "plugins.md").read_text(encoding="utf-8")
    assert (EXAMPLES / "plugin" / name).read_text(encoding="utf-8") in manual
