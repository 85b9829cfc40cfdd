"""The fit of measured ends and two-ports beside scikit-rf's vector fitting, on synthetic tables."""

import time
import warnings
from collections.abc import Callable

import numpy as np
import skrf
from timing import heading, row

from romflame import Complexes, Reals
from romflame.acoustics.passive_fit import fit_passive, gains

Law = Callable[[Reals], Complexes]
TABLES = 20


def random_transfer_matrix(rng: np.random.Generator) -> Law:
    """Of one to three ducts, each followed by an orifice or a side-branch resonator."""
    parts = rng.uniform(size=(rng.integers(1, 4), 6))

    def at(frequency: Reals) -> Complexes:
        s, one = 2j * np.pi * frequency, np.ones(len(frequency))
        total = np.eye(2)
        for length, area, kind, loss, size, tuning in parts:
            phase, z = (s / 343 + 2e-4 * np.sqrt(s)) * 0.6 * length**2, 3 ** (2 * area - 1)
            duct = [[np.cosh(phase), -z * np.sinh(phase)], [-np.sinh(phase) / z, np.cosh(phase)]]
            tuned = 2 * np.pi * (150 + 1200 * tuning)
            branch = 1 / (0.05 + loss + (1 + 8 * size) * (s / tuned + tuned / s))
            fitting = [[one, -loss - s * size * 3e-4], [0 * one, one]]
            if kind > 0.5:
                fitting = [[one, 0 * one], [-branch, one]]
            total = np.moveaxis(fitting, -1, 0) @ np.moveaxis(duct, -1, 0) @ total
        return total

    return at


def random_law(ports: int, rng: np.random.Generator) -> Law:
    """The scattering matrix of such a line, or its reflection with a wall or an opening behind."""
    transfer, end = random_transfer_matrix(rng), rng.choice([-0.98, 0.98, 0.3])

    def at(frequency: Reals) -> Complexes:
        (a, b), (c, d) = np.moveaxis(transfer(frequency), 0, -1)
        s = np.array([[-a - b + c + d, 2 + 0 * a], [2 + 0 * a, a - b + c - d]]) / (a - b - c + d)
        if ports == 1:
            return (s[0, 0] + s[0, 1] * s[1, 0] * end / (1 - s[1, 1] * end))[:, None, None]
        return np.moveaxis(s, -1, 0)

    return at


def with_romflame(frequency: Reals, values: Complexes) -> tuple[Law, int]:
    fit = fit_passive(frequency, values)
    return fit.at, fit.order


def with_scikit_rf(frequency: Reals, values: Complexes) -> tuple[Law, int]:
    fit = skrf.vectorFitting.VectorFitting(skrf.Network(f=frequency, s=values, f_unit="Hz"))
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        fit.auto_fit(enforce_dc=False)
        if not fit.is_passive():
            fit.passivity_enforce(preserve_dc=False)
    ports = range(values.shape[1])

    def at(f: Reals) -> Complexes:
        return np.moveaxis([[fit.get_model_response(i, j, f) for j in ports] for i in ports], -1, 0)

    return at, fit.get_model_order(fit.poles) * len(ports)


def compare(
    methods: dict[str, Callable[[Reals, Complexes], tuple[Law, int]]], seed: int = 0
) -> None:
    frequency, between = np.linspace(20, 1500, 297), np.linspace(21, 1499, 1000)
    everywhere = np.append(np.linspace(0, 6000, 12001), np.geomspace(6000, 1e8, 500))
    heading("ports", "noise", "fit", "median error", "worst error", "passive", "states", "time (s)")
    for ports, noise in ((1, 0.0), (1, 0.02), (2, 0.0), (2, 0.02)):
        for name, method in methods.items():
            rng, figures = np.random.default_rng(seed), []
            for _ in range(TABLES):
                law = random_law(ports, rng)
                scatter = rng.normal(size=(len(frequency), ports, ports, 2)) @ [1, 1j] / 2**0.5
                start = time.process_time()
                fitted, states = method(frequency, law(frequency) + noise * scatter)
                seconds = time.process_time() - start
                error = np.sqrt(np.mean(abs(fitted(between) - law(between)) ** 2))
                figures.append(
                    (error, gains(fitted(everywhere)).max() <= 1 + 1e-7, states, seconds)
                )
            errors, passive, states, seconds = np.array(figures).T
            accuracy = np.median(errors), errors.max(), f"{passive.sum():.0f} of {TABLES}"
            row([ports, noise, name, *accuracy, np.median(states), seconds.mean()])


if __name__ == "__main__":
    compare({"romflame": with_romflame, "scikit-rf": with_scikit_rf})
