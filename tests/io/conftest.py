import pytest


@pytest.fixture
def text_file(tmp_path):
    """Writes text exactly as given, line ends included, and returns its path."""

    def write(text, name="table.csv", encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode(encoding))
        return path

    return write
