"""How often the default 95% intervals of a table model hold the truth.

    python benchmarks/table_coverage.py [--tables 135] [--first-seed 20000]

Each synthetic table is trained on with default settings, and asked at 400 random places inside
the range of its inputs. The shares are averages over tables. The exit status is 1 unless those
of all tables lie between 90% and 99%.
"""

import argparse
import sys

import numpy as np
import pandas as pd
from synthetic_tables import synthetic_table

import romflame
from romflame.tabular.training import train_table

SHARES = ["true mean", "new observation", "true mean, uncalibrated", "reported"]


def measure(seed: int) -> dict[str, object]:
    case = synthetic_table(seed)
    trained = train_table({"table": case.table})
    answer = romflame.predict(trained, case.queries)
    error = abs(np.array(answer.mean) - case.truth)
    new = (answer.observation_lower <= case.observed) & (case.observed <= answer.observation_upper)
    shares = [
        np.mean((answer.lower <= case.truth) & (case.truth <= answer.upper)),
        np.mean(new),
        np.mean(error <= 1.96 * np.array(answer.std)),
        trained.targets[0].coverage.mean,
    ]
    width = np.mean(answer.upper) - np.mean(answer.lower)
    figures = dict(zip(SHARES, shares, strict=True))
    return case.traits | figures | {"width": width / np.sqrt(np.mean(error**2))}


def print_row(label: str, tables: pd.DataFrame) -> None:
    shares = " | ".join(f"{tables[share].mean():.1%}" for share in SHARES)
    print(f"| {label} | {len(tables)} | {shares} | {tables['width'].median():.1f} |")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--tables", type=int, default=135)
    parser.add_argument("--first-seed", type=int, default=20000)
    options = parser.parse_args()
    tables = pd.DataFrame([measure(options.first_seed + k) for k in range(options.tables)])
    tables["size"] = pd.cut(tables["points"], [0, 50, 150, 400])
    print(f"| Tables | Count | {' | '.join(SHARES)} | width / rms error |")
    print("| --- " * (len(SHARES) + 3) + "|")
    print_row("all", tables)
    for trait in ("form", "shape", "inputs", "size", "noise", "repeats"):
        for value, group in tables.groupby(trait):
            print_row(f"{trait}: {value}", group)
    print(f"\nTables with less than 80% of true means covered, of {len(tables)}:")
    print(tables[tables["true mean"] < 0.8].drop(columns="size").round(3).to_string(index=False))
    return int(not tables[SHARES[:2]].mean().between(0.9, 0.99).all())


if __name__ == "__main__":
    sys.exit(main())
