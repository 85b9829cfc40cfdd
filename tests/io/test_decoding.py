import pytest
from hypothesis import given
from hypothesis import strategies as st

from romflame import decoding


@given(
    st.lists(st.sampled_from(["°", "µs", "t [µs]", "Größe", "m²", "±", "–", "p"]), min_size=1),
    st.lists(st.floats(-1e3, 1e3), max_size=30),
    st.sampled_from(["utf-8", "utf-8-sig", "cp1252", "utf-16"]),
)
def test_short_tables_of_numbers_are_decoded_right(tmp_path_factory, names, values, encoding):
    text = ";".join(names) + "".join(f"\n{value:g}" for value in values)
    if encoding != "cp1252":
        text = text.replace("-", "−")
    path = tmp_path_factory.getbasetemp() / "encoded.csv"
    path.write_text(text, encoding, newline="\r\n")
    assert decoding.read_text(path) == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
@pytest.mark.parametrize("shift", [0, 1])
def test_a_character_across_the_end_of_the_sample(text_file, encoding, shift):
    text = " " * shift + "µ," * decoding._SAMPLE_BYTES
    assert decoding.read_text(text_file(text, encoding=encoding)) == text
