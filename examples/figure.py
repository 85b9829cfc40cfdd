"""The figure of the README: the example's limit cycle, and how it changes with the plenum.

python examples/figure.py docs/figure.svg
"""

import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np

import romflame

CASE = Path(__file__).with_name("burner.toml")

result = romflame.run(CASE)
lengths = np.linspace(0.25, 0.75, 26)
with plt.rc_context({"font.size": 9, "svg.fonttype": "none", "svg.hashsalt": "romflame"}):
    figure, (trace, spectrum, diagram) = plt.subplots(1, 3, figsize=(10, 2.7), layout="constrained")
    result.plot("trace", trace)
    result.plot("spectrum", spectrum)
    spectrum.get_legend().remove()
    for flame, style, label in (
        ("truth", "k-", "true flame"),
        ("network", "C0o", "network"),
        ("table", "C1--", "describing function"),
    ):
        swept = romflame.sweep(CASE, {"elements.plenum.length": lengths}, flame=flame)
        amplitudes = np.nan_to_num(swept.arrays["amplitude"].values)
        diagram.plot(lengths, amplitudes, style, markersize=3, label=label)
    diagram.set(xlabel="plenum length (m)", ylabel="amplitude of u (-)", ylim=(-0.02, 0.75))
    diagram.legend(frameon=False, loc="upper right")
    figure.savefig(sys.argv[1], metadata={"Date": None})
