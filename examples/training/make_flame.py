"""The recipe of examples/flame.onnx: a network trained on the synthetic `g_equation` flame.

    python examples/training/make_flame.py examples/flame.onnx [--duration 4] [--effort 2]

It takes about a minute. The weak records settle the flame's linear response, and so growth rates.
"""

import argparse
from pathlib import Path

import romflame

parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
parser.add_argument("model", type=Path, help="the file to write")
parser.add_argument("--duration", type=float, default=4.0, help="of each record, in s")
parser.add_argument("--effort", type=float, default=2.0)
options = parser.parse_args()

flame = {"type": "g_equation"}
records = romflame.force(
    flame, amplitude=[0.05, 0.2, 0.4, 0.7, 1.0, 1.4], band=700, duration=options.duration
)
result = romflame.train(
    {"model": {"effort": options.effort}, "records": records, "compare": {"flame": flame}}
)
options.model.write_bytes(result.model)
print(result.headline(), *result.warnings, sep="\n")
print(f"Its describing function is within {result.describing.comparison_error:.1%} of the flame's.")
