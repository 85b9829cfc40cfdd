"""What users wait for, beside an earlier version of romflame.

    python benchmarks/earlier_version.py OTHER_ENVIRONMENT/bin/romflame

Each command runs in a fresh process on one core, on examples/burner.toml with each of its flames.
Times are by the wall clock, and the best of three for a run. Linux only.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from timing import heading, row

BURNER, KEY = str(Path(__file__).parents[1] / "examples" / "burner.toml"), "elements.plenum.length"
STUDY = ["--workers=1", "--no-report"]
SWEEP = ["sweep", f"--vary={KEY}=0.3:0.6:400", *STUDY]
UNCERTAIN = f'--set=uncertain=[{{key="{KEY}",low=0.3,high=0.6}}]'
JOBS = {
    "One run with its report": (["run"], 3),
    "400 runs": (SWEEP, 1),
    "400 points of `cycles`": ([*SWEEP, "--over=cycles"], 1),
    "400 samples": (["uncertainty", UNCERTAIN, "--samples=400", *STUDY], 1),
}


def seconds(command, words):
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        subprocess.run([command, *words, BURNER, "--out", folder], capture_output=True, check=True)
        return time.perf_counter() - start


if __name__ == "__main__":
    os.sched_setaffinity(0, {min(os.sched_getaffinity(0))})
    commands = sys.argv[1], Path(sys.executable).with_name("romflame")
    heading("Task", "Flame", "Earlier (s)", "Now (s)", "Ratio")
    for flame in ("network", "table", "truth"):
        for command in commands:  # fills the caches of compiled code
            seconds(command, ["run", "--verify", f"--flame={flame}"])
        for task, (words, repeats) in JOBS.items():
            given = [*words, f"--flame={flame}"]
            rounds = [[seconds(command, given) for command in commands] for _ in range(repeats)]
            earlier, now = map(min, zip(*rounds, strict=True))
            row([task, flame, earlier, now, f"{earlier / now:.1f}x"])
