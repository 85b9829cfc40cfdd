"""Stable rational models of a measured reflection or scattering matrix, with a bounded gain."""

from romflame.acoustics.passive_fit.model import PassiveFit, gains
from romflame.acoustics.passive_fit.search import fit_passive

__all__ = ["PassiveFit", "fit_passive", "gains"]
