"""Taps in a file are the same flame as taps in the case."""

import numpy as np
import pytest

import romflame


def load(folder, text, **keys):
    (folder / "taps.csv").write_text(text)
    return romflame.load_flame({"type": "fir", "path": folder / "taps.csv", **keys})


@pytest.mark.parametrize(
    ("text", "keys"),
    [
        ("0\n0.25\n0.5\n0.25\n", {"dt": 1e-3}),
        ("0,0.25,0.5,0.25\n", {"dt": 1e-3}),
        ("lag [ms],h\n1,0.25\n2,0.5\n3,0.25\n", {}),
        ("lag [ms],h [1/s]\n1,250\n2,500\n3,250\n", {}),
        ("lag [ms],h [1/s]\n1,250\n2,500\n3,250\n", {"scale": 1e-3}),
    ],
)
def test_files_of_taps(tmp_path, text, keys):
    s = np.array([600j])
    expected = np.exp(-s * 1e-3 * np.arange(4)) @ [0, 0.25, 0.5, 0.25]
    assert load(tmp_path, text, **keys).transfer(s)[0] == pytest.approx(expected, rel=1e-3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("t,h\n1,0.25\n2,0.5\n3,0.25\n", "at most 2 s, found 3"),
        ("t,h\n1700000000,0.25\n1700000000.5,0.5\n", "at most 2 s"),
        ("t [ms],h [W]\n1,0.25\n2,0.5\n", "found 'W'; convert them with `scale`"),
    ],
)
def test_doubtful_taps_are_refused(tmp_path, text, message):
    with pytest.raises(romflame.InputError, match=message):
        load(tmp_path, text)


@pytest.mark.parametrize("taps", [[0, 0, 0, 1.0], [0, 1.0], [0.2, 0.5, 0.3]])
def test_in_a_rig_coarse_taps_keep_their_response_within_their_band(taps):
    model = romflame.load_flame({"type": "fir", "taps": taps, "dt": 1e-3})
    s = 2j * np.pi * np.linspace(0, model.traits.band, 50)
    assert model.traits.band == 400
    assert model.within(5000).transfer(s) == pytest.approx(
        np.polyval(taps[::-1], np.exp(-1e-3 * s)), abs=0.012
    )
