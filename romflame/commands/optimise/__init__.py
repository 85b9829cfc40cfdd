"""`optimise`: choose keys within bounds so that the combustor is as stable as it can be."""
