"""`romflame plugins`"""

import sys
from contextlib import redirect_stdout
from dataclasses import asdict

import romflame
from romflame.cli.options import Json
from romflame.cli.output import print_json, print_tables


def plugins(as_json: Json = False) -> None:
    """List the flame types, trainers and readers that are installed."""
    from romflame.page.tables import Table

    with redirect_stdout(sys.stderr):
        found = romflame.plugins()
    if as_json:
        print_json(asdict(found))
        return
    rows = [list(offer.values()) for offer in found.offers]
    print_tables([Table("Loaded", ("kind", "name", "plugin", "summary"), rows)])
    for problem in found.problems:
        print(f"Warning: {problem}")
