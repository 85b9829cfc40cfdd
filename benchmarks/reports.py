"""Time the page of `run`, for runs of growing length, beside the same figures drawn the usual way.

    python benchmarks/reports.py [--repeats 5]

The runs are of examples/rig.toml. Each page is made in a new process, so its time includes the
import of matplotlib. The usual way is a constrained layout, default ticks and text as paths. Each
figure is the least CPU time of several.
"""

import argparse
import io
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import romflame
from romflame.page.html import page

CASE = Path(__file__).parents[1] / "examples" / "rig.toml"
DURATIONS = (1.0, 30.0, 300.0)


def usual(result: romflame.Result) -> None:
    from matplotlib.figure import Figure

    for name in result.drawings():
        ax = Figure(figsize=(5.5, 3.6), layout="constrained").add_subplot()
        result.plot(name, ax).savefig(io.BytesIO(), format="svg")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--once", nargs=2, help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if arguments.once:
        way, path = arguments.once
        result, start = romflame.load_result(path), time.process_time()
        {"page": page, "usual": usual}[way](result)
        print(time.process_time() - start)
        return
    print("| Steps | Page (s) | The usual way (s) | Page (kB) |\n| --- | --- | --- | --- |")
    for duration in DURATIONS:
        result = romflame.run(CASE, overrides={"run.duration": duration})
        with TemporaryDirectory() as folder:
            result.save(folder, report=False)
            calls = [
                [sys.executable, __file__, "--once", way, str(Path(folder, "run.h5"))]
                for way in ("page", "usual")
            ]
            times = [
                [float(subprocess.check_output(call)) for call in calls]
                for _ in range(arguments.repeats)
            ]
        ours, plain = map(min, zip(*times, strict=True))
        size = len(page(result)) / 1000
        print(f"| {duration / result.dt:.2g} | {ours:.2f} | {plain:.2f} | {size:.0f} |")


if __name__ == "__main__":
    main()
