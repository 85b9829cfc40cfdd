import runpy
from pathlib import Path

import numpy as np
import pytest

import romflame
from acoustics.solving import eigenvalues, roots_near
from rigs import stepped

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_the_annulus_has_double_modes_as_in_closed_form_and_spins():
    case = EXAMPLES / "annulus.toml"
    s = eigenvalues(case, 1500)
    assert len(s) == 7
    for n in (1, 2, 3):

        def mismatch(s, n=n):
            flame = np.exp(-0.0025 * s) / (1 + s / (1000 * np.pi))
            coupling = 0.3 * 5000 * 12 / (0.02 * 24 * 0.1)
            return (s + 10 + 10 * n) ** 2 + (2800 * n) ** 2 + coupling * flame

        pair = s[2 * n - 1 : 2 * n + 1]
        assert pair == pytest.approx(roots_near(mismatch, pair), abs=0.01)
    result = romflame.run(case)
    assert result.state == "limit_cycle"
    assert stepped(case).real == pytest.approx(s.real.max(), abs=0.05)
    names = list(result.arrays["signal"].values)
    first, second = (result.arrays["harmonics"].values[names.index(f"mic_{a}"), 0] for a in (0, 90))
    assert (second / first) ** 2 == pytest.approx(-1, abs=1e-3)


def test_the_finite_difference_solver_agrees_with_run():
    found = runpy.run_path(str(EXAMPLES / "finite_difference.py"))
    assert found["found"].state == found["expected"].state == "limit_cycle"
    assert found["found"].frequency == pytest.approx(found["expected"].frequency, rel=1e-3)
    assert found["found"].amplitude == pytest.approx(found["expected"].amplitude, rel=0.01)
