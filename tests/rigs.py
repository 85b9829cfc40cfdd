"""Small combustors that many tests share."""

import copy

GAS = {"gamma": 1.4, "gas_constant": 287.05}


def sound_speed(temperature):
    return (1.4 * 287.05 * temperature) ** 0.5


def duct(length, radius=0.05, **keys):
    return {"type": "duct", "length": length, "radius": radius, **keys}


def tube(elements, inlet="closed", outlet="open", velocity=0.0, temperature=300.0, **tables):
    return {
        "gas": GAS,
        "inlet": {"temperature": temperature, "velocity": velocity, "reflection": inlet},
        "outlet": {"reflection": outlet},
        "elements": copy.deepcopy(elements),
        **tables,
    }


def burner(flame, inlet=0.95, outlet=-0.9, lengths=(0.3, 0.7), ratio=2.0, velocity=2.0, **tables):
    """Two ducts and a flame named `burner`, whose model is `flame`."""
    elements = [
        duct(lengths[0], name="plenum"),
        {"type": "flame", "name": "burner", "temperature_ratio": ratio, "model": "model"},
        duct(lengths[1], name="chamber"),
    ]
    return tube(elements, inlet, outlet, velocity, flames={"model": flame}, **tables)


SATURATING = {"type": "n_tau", "n": 1.0, "tau": 0.003, "cutoff": 75.0, "saturation": 0.2}
"""In `burner`, this has one unstable mode and settles on a limit cycle."""
