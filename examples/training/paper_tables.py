"""Tables 1 and 2 of Rywik, da Cruz and Polifke (Inter-Noise 2022), on a synthetic flame.

    python examples/training/paper_tables.py [--duration 1] [--epochs 60]

The paper's network is trained twice on the same records: once with the windows shuffled before
they are split, and once split by blocks of time. It takes about a minute.
"""

import argparse

import romflame

parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
parser.add_argument("--duration", type=float, default=1.0, help="of each record, in s")
parser.add_argument("--epochs", type=int, default=60)
options = parser.parse_args()

records = romflame.force(
    {"type": "g_equation"}, amplitude=[0.5, 1.0, 1.5], band=700, duration=options.duration, dt=15e-6
)
model = {"preset": "paper", "epochs": options.epochs}
results = {
    policy: romflame.train({"model": model, "split": {"policy": policy}, "records": records})
    for policy in ("shuffled", "blocks")
}


def show(title, figures, form):
    print(f"\n{title}\n{'split':10}", *(f"{name:>10}" for name in figures(results["blocks"])))
    for policy, result in results.items():
        print(f"{policy:10}", *(f"{value:10{form}}" for value in figures(result).values()))


show("Table 1: mean squared error", lambda result: result.losses, ".2e")
show("Table 2: similarity to the training set", lambda result: result.leakage.similarity, ".3f")
print()
for policy, result in results.items():
    print(f"{policy}: the leakage check {'passes' if result.leakage.passed else 'fails'}.")
