"""An HTML page or a matplotlib figure for any result."""
