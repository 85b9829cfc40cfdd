"""The time loop, and the commands that drive a combustor or a flame with it."""
