import pytest

from romflame.io import text_body


@pytest.fixture(params=["small", "large"])
def any_size(request, monkeypatch):
    """Sends a small file the way of a large one too: through pandas, a few rows at a time."""
    if request.param == "large":
        monkeypatch.setattr(text_body, "LARGE_BYTES", 0)
        monkeypatch.setattr(text_body, "_PIECE_CHARACTERS", 24)


@pytest.fixture
def text_file(tmp_path):
    """Writes text exactly as given, line ends included, and returns its path."""

    def write(text, name="table.csv", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return path

    return write
