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


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252", "utf-16"])
def test_a_sign_far_down_a_file(text_file, encoding):
    text = "1,2\n" * 10**5 + "20 °C – €"
    assert decoding.read_text(text_file(text, encoding=encoding)) == text


def test_words_in_another_code_page_do_not_spoil_the_numbers(text_file):
    assert decoding.read_text(text_file("時間、圧力\n1,2", encoding="shift_jis")).endswith("\n1,2")
