"""What the results of several commands are made of."""
