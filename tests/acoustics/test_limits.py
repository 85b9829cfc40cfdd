"""A slip in the units is refused or answered at once, and never fills the memory."""

import tracemalloc

import numpy as np
import pytest

import romflame
from rigs import SATURATING, burner
from romflame.freqdomain.devices import refined

CASE = burner(SATURATING, run={"max_frequency": 700, "duration": 0.1})
SLIPS = {
    "The duct plenum is 500 m long": {"elements.plenum.length": 500.0},
    "The model at burner lags by 1 s": {"flames.model.tau": 1.0},
    "cutoffs in Hz": {"flames.model.cutoff": 0.2},
}


@pytest.mark.parametrize("message", SLIPS)
def test_cycles_names_the_slip(message):
    with pytest.raises(romflame.InputError, match=message):
        romflame.cycles(CASE, overrides=SLIPS[message])


def test_modes_names_a_duct_in_millimetres():
    with pytest.raises(romflame.InputError, match="plenum is 500 m long"):
        romflame.modes(CASE, overrides={"elements.plenum.length": 500.0})


def test_a_run_with_a_slow_flame_says_that_it_left_the_other_outcomes_out():
    result = romflame.run(CASE, overrides={"flames.model.cutoff": 0.2})
    assert any("could not be searched" in text for text in result.warnings)


def test_refining_a_long_table_takes_memory_in_proportion():
    tracemalloc.start()
    fine = refined(np.exp(1j * np.linspace(0, 1000, 5001))[:, None], 20_001)[:, 0]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert abs(fine - np.exp(1j * np.linspace(0, 1000, 20_001)))[8:-8].max() < 1e-6
    assert peak < 2e7
