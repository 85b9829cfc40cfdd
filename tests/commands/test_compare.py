import json
from pathlib import Path

import numpy as np
import pytest

import romflame
from rigs import SATURATING, burner
from romflame.cli import main

EXAMPLES = Path(__file__).parents[2] / "examples"


def sine(frequency, amplitude, periods):
    dt = 1 / (64 * frequency)
    u = amplitude * np.sin(2 * np.pi * np.arange(64 * periods) / 64)
    return {"u": u, "q": romflame.load_flame(SATURATING).drive(u, dt), "dt": dt}


@pytest.fixture(scope="module")
def cycle():
    return romflame.run(burner(SATURATING))


def test_flames_are_ranked_by_their_error_near_the_cycle_and_not_overall(cycle):
    # The first is right where the flame saturates; the second, while it is linear.
    flames = {
        "true": SATURATING,
        "too steep": SATURATING | {"n": 1.3 * SATURATING["n"]},
        "too high": SATURATING | {"saturation": 1.5 * SATURATING["saturation"]},
    }
    records = [sine(cycle.frequency, cycle.amplitude, 8), sine(cycle.frequency, 0.05, 3000)]
    result = romflame.compare(burner(SATURATING), flames, records=records)
    assert result.ranking == ("true", "too steep", "too high")
    steep, high = result.flames["too steep"], result.flames["too high"]
    assert high.error_on_records < steep.error_on_records
    q = romflame.load_flame(flames["too high"]).drive(records[0]["u"], records[0]["dt"])
    expected = np.std((q - records[0]["q"])[-64:]) / np.std(records[0]["q"][-64:])
    assert high.error_near_cycle == pytest.approx(expected, rel=0.02)
    assert "true follows the records best" in result.headline()


def test_records_that_never_come_near_the_cycle_say_so(cycle):
    flames = {"weak": SATURATING | {"n": 0.9 * SATURATING["n"]}, "true": SATURATING}
    records = [sine(0.4 * cycle.frequency, 0.01, 20)]
    result = romflame.compare(burner(SATURATING), flames, records=records)
    assert result.ranking == ("true", "weak")
    assert result.flames["weak"].error_near_cycle is None
    assert result.flames["weak"].error_on_records == pytest.approx(0.1, rel=0.02)
    assert "never resemble a cycle" in result.warnings[0]


def test_the_command_takes_a_training_file(tmp_path, capsys):
    case = EXAMPLES / "burner.toml"
    romflame.force(case, 158, 0.42, "truth").save(tmp_path / "runs", report=False)
    with pytest.raises(SystemExit) as stop:
        main(["compare", str(case), f"{tmp_path}/runs/records.toml", f"--out={tmp_path}", "--json"])
    assert stop.value.code == 0
    assert json.loads(capsys.readouterr().out)["ranking"] == ["truth", "network", "table"]
    assert "error on the records" in (tmp_path / "compare.html").read_text()
