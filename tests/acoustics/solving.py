"""What the tests of acoustics share: eigenvalues and responses as plain complex numbers."""

import numpy as np
from scipy.optimize import newton

import rigs
import romflame
from romflame.freqdomain.system_matrix import AcousticResponse

C = rigs.sound_speed(300.0)
DENSITY = 101325.0 / 287.05 / 300.0


def eigenvalues(case, top=1000.0, growth=300.0, overrides=None):
    result = romflame.modes(
        case, None, overrides, min_frequency=5, max_frequency=top, max_growth=growth, shapes=False
    )
    assert result.modes
    return np.array([complex(m.growth_rate, 2 * np.pi * m.frequency) for m in result.modes])


def roots_near(function, guesses):
    return np.array([newton(function, guess, tol=1e-9, maxiter=200) for guess in guesses])


def response(case, s):
    """[s, each u and then each probe, flames]: the answer of the acoustics to q."""
    acoustics = romflame.load_combustor(case).acoustics
    solver = AcousticResponse(acoustics)
    values = [port.u for port in acoustics.flames] + [each.signal for each in acoustics.sensors]
    return solver.at(np.asarray(s, complex), solver.reading(values))[1]


def reflection_at_outlet(reflection, s):
    """What an outlet reflects, from the pressure and velocity at it."""
    probes = [{"name": kind, "x": 1.0, "quantity": kind} for kind in ("pressure", "velocity")]
    case = rigs.burner(rigs.SATURATING, outlet=reflection, velocity=0.0, probes=probes)
    case["inlet"]["temperature"] = 150.0  # the flame brings it to 300 K
    _, pressure, velocity = response(case, s)[..., 0].T
    return (pressure - DENSITY * C * velocity) / (pressure + DENSITY * C * velocity)


def cone(length, radius, end_radius, **keys):
    return {"type": "cone", "length": length, "radius": radius, "end_radius": end_radius, **keys}


def orifice(length, loss, **keys):
    return {"type": "orifice", "effective_length": length, "loss_coefficient": loss, **keys}


def helmholtz(volume, radius, length, **keys):
    neck = {"radius": radius, "effective_length": length}
    return {"type": "helmholtz", "volume": volume, **neck, **keys}


def quarter_wave(length, radius, **keys):
    return {"type": "quarter_wave", "effective_length": length, "radius": radius, **keys}


def junction(name, **keys):
    return {"type": "junction", "name": name, **keys}


def branch(name, start, *elements, **keys):
    return {"name": name, "from": start, "elements": list(elements), **keys}


def cans(count, flame=rigs.SATURATING, gap=0.012, **tables):
    """A ring of `rigs.burner`, whose chambers are joined by ducts with the radius `gap`."""
    case = rigs.burner(flame, **tables)
    case["elements"][2:] = [rigs.duct(0.55, name="can"), junction("gap"), rigs.duct(0.15)]
    cross = branch("cross", "gap", rigs.duct(0.1, gap), to="gap", next_sector=True)
    return case | {"ring": {"count": count}, "branches": [cross]}
