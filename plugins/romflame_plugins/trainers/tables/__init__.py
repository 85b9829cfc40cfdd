"""The built-in trainer of tables. It is imported when a training file first uses it."""

import romflame


@romflame.hookimpl
def romflame_table_trainers() -> dict[str, str]:
    return {"bootstrap": f"{__name__}.bootstrap:TableBootstrap"}
