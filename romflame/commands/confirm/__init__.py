"""`confirm`: check a predicted limit cycle with short forced runs of the real flame."""
