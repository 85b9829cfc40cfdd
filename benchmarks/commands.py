"""Every command and its Python function, on a small input and on one ten times the usual size.

    python benchmarks/commands.py [COMMAND ...]

A command's time is the wall time of a fresh process, with its imports, files and HTML report. A
function's is that of its second call in a process, which writes nothing. Memory is the command's
peak resident set. Compiled code is cached beforehand. Linux and macOS.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
from timing import best_times, heading, row

import romflame

EXAMPLES = Path(__file__).parents[1] / "examples"
BURNER, KEY = str(EXAMPLES / "burner.toml"), "elements.plenum.length"
DESIGN_FILES = "tube.toml", "tube_modes.csv", "damper.toml"


def write_inputs():
    random = np.random.default_rng(0)
    for name, rows in (("short", 30_000), ("long", 3_000_000)):
        t = np.arange(rows) * 1e-4
        signal = np.sin(2 * np.pi * 164 * t) + 0.1 * random.standard_normal(rows)
        np.savetxt(f"{name}.csv", np.c_[t, signal], "%.8g", ",", header="time,p", comments="")
    for name, duration in (("few", 0.3), ("many", 10.0)):
        forcing = {"amplitude": [0.3, 0.8, 1.4], "band": 700, "duration": duration, "dt": 1.5e-5}
        romflame.force({"type": "g_equation"}, **forcing).save(name, report=False)
    for name, rows in (("table", 60), ("big_table", 600), ("query", 20), ("big_query", 100_000)):
        x = random.uniform(0, 2, (rows, 2))
        y = np.sqrt(x[:, 0]) * (1 + x[:, 1]) + 0.03 * random.standard_normal(rows)
        np.savetxt(f"{name}.csv", np.c_[x, y], delimiter=",", header="a,b,y", comments="")
        keys = f'path = "{name}.csv"\ninputs = ["a", "b"]\ntarget = "y"'
        Path(f"{name}.toml").write_text(f'trainer = "bootstrap"\n[table]\n{keys}\n')
    romflame.train("table.toml").save("table_model", report=False)
    time, u = (romflame.confirm(BURNER).arrays[name].values for name in ("time", "u"))
    q = romflame.load_flame(BURNER, "truth").drive(u, time[1])
    np.savetxt("answer.csv", np.c_[time, u, q], delimiter=",", header="time,u,q", comments="")
    flames = "".join(
        f'[flames.f{i}]\ntype = "g_equation"\nflame_speed = {0.34 + i / 500}\n' for i in range(27)
    )
    Path("thirty.toml").write_text(Path(BURNER).read_text() + flames)
    for file in ("flame.onnx", "slit_fdf.csv"):
        shutil.copy(EXAMPLES / file, file)
    for name, rows in (("rig", 6), ("big_rig", 600)):
        Path(name).mkdir()
        shape = [
            f"{i / rows} {0.03 + 0.01 * (i % 2)} {11 * (i == rows // 2)} 0" for i in range(rows)
        ]
        texts = {"Geometry": "\n".join(shape), "Mean_flow": "101325 293 2 3 1 5", "Flame": "1 1 2"}
        for file, text in (texts | {"Inlet": "2 - - -", "Outlet": "1 - - -"}).items():
            Path(name, f"{file}.txt").write_text(f"header\n{text}\n")


def chain(ducts):
    """The burner with its plenum as this many ducts of uneven radii."""
    plenum, *rest = (
        dict(e.model_dump(exclude_none=True)) for e in romflame.load_case(BURNER).elements
    )
    radii = 0.02 + 5e-4 * np.sin(np.arange(ducts))
    pieces = [
        {"type": "duct", "length": plenum["length"] / ducts, "radius": r} for r in radii.tolist()
    ]
    tables = (", ".join(f"{k} = {json.dumps(v)}" for k, v in e.items()) for e in pieces + rest)
    text = "[" + ", ".join(f"{{{table}}}" for table in tables) + "]"
    return [BURNER, "--set", f"elements={text}"], {
        "case": BURNER,
        "overrides": {"elements": pieces + rest},
    }


def grid(frequencies, amplitudes):
    words = [BURNER, f"--frequency=20:700:{frequencies}", f"--amplitude=0.1:1:{amplitudes}"]
    points = np.linspace(20, 700, frequencies), np.linspace(0.1, 1, amplitudes)
    return words, {"case": BURNER, "frequency": points[0], "amplitude": points[1]}


def one(key, path):
    return [path], {key: path}


def bounds(option, keys):
    return [f"--{option}={key}={low}:{high}" for key, (low, high) in keys.items()]


def design_jobs():
    tube, table, damper = (str(EXAMPLES / name) for name in DESIGN_FILES)
    fit = {"outlet.reflection": (-1, -0.5), "flames.delay.n": (0, 1)}
    fit |= {"flames.delay.tau": (0.003, 0.005)}
    keywords = {"case": tube, "table": table, "fit": fit}
    yield "calibrate", "3 keys", [tube, table, *bounds("fit", fit)], keywords
    yield "sensitivity", "2 ducts", *one("case", BURNER)
    yield "sensitivity", "19 burners", *one("case", str(EXAMPLES / "nineteen_burners.toml"))
    vary = {"elements.damper.volume": (2e-5, 3e-4), "elements.damper.radius": (0.001, 0.006)}
    vary |= {"elements.damper.bias_velocity": (1, 20)}
    yield "optimise", "3 keys", [damper, *bounds("vary", vary)], {"case": damper, "vary": vary}


def jobs():
    """The command, what it is given, its words, and the keywords of its function."""
    yield "run", "until settled", *one("case", BURNER)
    yield (
        "run",
        "200 s",
        [BURNER, "--set", "run.duration=200"],
        {"case": BURNER, "overrides": {"run.duration": 200}},
    )
    yield "run", "600 ducts", *chain(600)
    for size in ((10, 3), (250, 20)):
        yield "response", "{} x {} points".format(*size), *grid(*size)
    for command in ("modes", "cycles"):
        yield command, "2 ducts", *one("case", BURNER)
        yield command, "600 ducts", *chain(600)
    for command in ("run", "modes", "cycles"):
        yield command, "12 cans", *one("case", str(EXAMPLES / "cans.toml"))
    for flame, kind in (("table", "a table"), ("truth", "`g_equation`")):
        yield "run", kind, [BURNER, f"--flame={flame}"], {"case": BURNER, "flame": flame}
    yield "run", "an ensemble", *one("case", str(EXAMPLES / "ensemble.toml"))
    yield "analyse", "30,000 rows", *one("source", "short.csv")
    yield "analyse", "3,000,000 rows", *one("source", "long.csv")
    yield "compare", "3 flames", *one("case", BURNER)
    yield "compare", "30 flames", *one("case", "thirty.toml")
    for over, count in product(("run", "cycles"), (10, 1000)):
        words = [BURNER, f"--vary={KEY}=0.3:0.6:{count}", f"--over={over}"]
        keywords = {"case": BURNER, "vary": {KEY: np.linspace(0.3, 0.6, count)}, "over": over}
        yield "sweep", f"{count:,} points of `{over}`", words, keywords
    for count in (16, 1280):
        case = str(EXAMPLES / "ensemble.toml")
        yield (
            "uncertainty",
            f"{count:,} samples",
            [case, f"--samples={count}"],
            {"case": case, "samples": count},
        )
    yield from design_jobs()
    words = [BURNER, "--budget=3", "--band=700", "--amplitude=1"]
    yield "force", "a budget", words, {"case": BURNER, "budget": 3, "band": 700, "amplitude": 1}
    yield "confirm", "no record", *one("case", BURNER)
    yield "confirm", "a record", [BURNER, "answer.csv"], {"case": BURNER, "records": ["answer.csv"]}
    for duration in (1, 30):
        words = [BURNER, "--amplitude=1", f"--duration={duration}"]
        yield (
            "force",
            f"{duration} s",
            words,
            {"case": BURNER, "amplitude": 1, "duration": duration},
        )
    for name, size in (("few", "0.9 s at 15 µs"), ("many", "30 s at 15 µs")):
        records = f"{name}/records.toml"
        yield "train", size, *one("training", records)
        yield "validate", size, ["flame.onnx", records], {"model": "flame.onnx", "records": records}
    yield "train", "a table of 60 rows", *one("training", "table.toml")
    yield "train", "a table of 600 rows", *one("training", "big_table.toml")
    for name, size in (("query.csv", "20 rows"), ("big_query.csv", "100,000 rows")):
        model = "table_model/model.onnx"
        yield "predict", size, [model, name], {"model": model, "table": name}
    yield "import-oscilos", "6 sections", *one("folder", "rig")
    yield "import-oscilos", "600 sections", *one("folder", "big_rig")
    yield "init", "", [], {}
    yield "plugins", "", [], {}


def timed_command(words):
    """Seconds, and peak memory in MB."""
    # Through a small process, since a child's peak starts at the size of its parent.
    script = (
        "import resource, subprocess, sys, time; start = time.perf_counter();"
        "subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    command = [sys.executable, "-c", script, Path(sys.executable).with_name("romflame"), *words]
    seconds, peak = map(float, subprocess.check_output(command).split())
    return seconds, peak / (2**20 if sys.platform == "darwin" else 2**10)


def main(chosen):
    write_inputs()
    heading("Command", "Input", "Command (s)", "Function (s)", "Peak memory (MB)")
    row(["`--help`", "", min(timed_command(["--help"]) for _ in range(3))[0], "", ""])
    for command, size, words, keywords in jobs():
        if chosen and command not in chosen:
            continue
        function = getattr(romflame, command.replace("-", "_"))
        first, *others = [*keywords.values()] or [None]
        rest = dict(zip([*keywords][1:], others, strict=True))
        arguments = [first] if keywords else []
        (inside,) = best_times(lambda: function(*arguments, **rest), repeats=1, wall=True)  # noqa: B023
        seconds, peak = timed_command([command, *words])
        row([f"`{command}`", size, seconds, inside, round(peak)])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main(sys.argv[1:])
