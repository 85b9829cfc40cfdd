"""The one reader of complex frequency responses: of flames, of ends and of two-ports."""
