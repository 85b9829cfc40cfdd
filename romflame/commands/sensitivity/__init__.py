"""`sensitivity`: how every mode and limit cycle changes with each numeric key of a case."""
