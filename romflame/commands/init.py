"""`init`: a case file to start from."""

from importlib.resources import files
from pathlib import Path

from romflame.io.output_folder import write_files


def init(path: str | Path = "case.toml") -> Path:
    """Write a commented case that runs as it is. A file that has been edited is never replaced."""
    path = Path(path)
    if path.is_dir() or not path.suffix:
        path /= "case.toml"
    text = files(__package__).joinpath("starter.toml").read_text("utf-8")
    return write_files(path.parent, {path.name: text.replace("case.toml", path.name)})[0]
