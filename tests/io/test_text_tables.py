import re
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from romflame import InputError
from romflame.io import DataFile, read_dataset, reading, text_body

CLEAN = "time,u,q\n0,1.5,1200.25\n0.001,-2.25,1300.5\n0.002,3.125,-1250\n"
BODY = CLEAN.partition("\n")[2]
BLANK_BODY = BODY.replace(",", " ")
GERMAN = CLEAN.replace(",", ";").replace(".", ",")
IN_MS = "0,1.5,1200.25\n1,-2.25,1300.5\n2,3.125,-1250\n"

AS_PEOPLE_SAVE_IT = {
    "clean": CLEAN,
    "byte-order mark and CRLF": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "doubled line ends": CLEAN.replace("\n", "\r\r\n"),
    "no last line end": CLEAN.strip(),
    "decimal commas": GERMAN,
    "decimal commas and tabs": GERMAN.replace(";", "\t"),
    "decimal commas and blanks": GERMAN.replace(";", "  "),
    "quoted decimal commas": "".join(
        '"' + line.replace(";", '","') + '"\n' for line in GERMAN.splitlines()
    ),
    "thousands points": GERMAN.replace("1200", "1.200").replace("1250", "1.250"),
    "thousands spaces": GERMAN.replace("1200", "1\u00a0200"),
    "thousands commas": CLEAN.replace("1200.25", '"1,200.25"').replace("-1250", '"-1,250"'),
    "comma and tab": CLEAN.replace(",", ",\t"),
    "aligning tabs": CLEAN.replace(",", "\t").replace("0.002\t", "0.002\t\t"),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "trailing delimiter in rows only": "time,u,q\n" + BODY.replace("\n", ",\n"),
    "empty first column": "".join(f",{line}\n" for line in CLEAN.splitlines()),
    "title": "Rig A, run 3\n\n" + CLEAN,
    "padded title": "Run 3,,\n,,\n" + CLEAN + ",,\n,,\n",
    "settings": "Sample rate,1000\nOperator,rig A\nChannels,2\n" + CLEAN,
    "group names": "clock,flame,\n" + CLEAN,
    "separator line": "sep=;\n" + GERMAN,
    "comments": "# a\n" + CLEAN.replace("\n0.001", "\n# 0.0005,9,9\n% b\n0.001"),
    "commented header": "# made by a script\n# time u q\n" + BLANK_BODY,
    "commented header with its own delimiter": "# time u q\n" + BODY,
    "ruled header": "time u q\n---- ---- ----\n" + BLANK_BODY,
    "letter case": " TIME , U , Q \n" + BODY,
    "units in brackets": "time [ms],u (m/s),q [W]\n" + IN_MS,
    "units after a slash": "time/ms,u / m/s,q in W\n" + IN_MS,
    "units after an underscore": "time_ms,u_m_s,q_kW\n" + IN_MS,
    "units among blanks": "time [ms] u [m/s] q\n" + IN_MS.replace(",", " "),
    "units after a line break": '"time\n[ms]",u,q\n' + IN_MS,
    "row of units": "time,u,q\nms,m/s,W\n" + IN_MS,
    "row of units with ones": "time,u,q\n[ms],1,1\n" + IN_MS,
    "commented row of units": "# time u q\n# ms - -\n" + IN_MS.replace(",", " "),
    "typographic minus": CLEAN.replace("-", "−"),
    "Fortran exponents": CLEAN.replace("0.001", "1.0D-03"),
    "index from pandas": ",time,u,q\n"
    + "".join(f"{i},{line}\n" for i, line in enumerate(BODY.splitlines())),
    "units beside the numbers": "time,u,q\n" + re.sub(r"(.),(.*),", r"\1 ms,\2m/s,", IN_MS),
    "trailing minus": CLEAN.replace("-2.25", "2.25-"),
    "old Mac line ends": "Run 3\r\r" + CLEAN.replace("\n", "\r"),
    "notes": "time,u,q,note\n" + BODY.replace("\n", ",calm; dry\n"),
    "notes with a line break": "time,u,q,note\n" + BODY.replace("\n", ',"one\n#two"\n'),
    "labels": "run,time,u,q\n" + "".join(f"run 1,{line}\n" for line in BODY.splitlines()),
    "Fluent report": '"rfile"\n"Time Step" "u etc.."\n("time" "u" "q")\n' + BLANK_BODY,
}


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("form", AS_PEOPLE_SAVE_IT)
def test_a_table_as_people_save_it_reads_like_a_clean_one(text_file, form):
    data = read_dataset(text_file(AS_PEOPLE_SAVE_IT[form]))
    assert_array_equal(data.array("time", "s"), [0, 0.001, 0.002])
    assert_array_equal(data.array("u"), [1.5, -2.25, 3.125])
    assert_array_equal(data.array("q"), [1200.25, 1300.5, -1250])


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize(
    ("text", "key", "message"),
    [
        ("t,u\n0,1.5\n\n# c\n1,oops\n2,3.5\n", "u", r"'u': row 5: found 'oops'"),
        ("t,u\n0,1.5\n1,\n2,3.5\n", "u", "row 3: found NaN or a missing value"),
        ("t,u\n0,1.5\n1,-inf\n2,3.5\n", "u", "row 3: found infinity"),
        ("t,u\n0,1.5\n1,1_000\n2,3.5\n", "u", "row 3: found '1_000'"),
        ("t,u\nabout 0,1.5\n1,2.5\n2,3.5\n", "t", "row 2: found 'about 0'"),
        ("t,u\n0,1.5\n#N/A,2.5\n2,3.5\n", "t", "row 3: found NaN"),
        ("t,u\n0,1.5\n#DIV/0!,2.5\n2,3.5\n", "t", "row 3: found '#DIV/0!'"),
        ("t,u,,q\n,1.5,2,3\n1,2.5,3,4\n2,3,4,5\n", "t", "row 2: found NaN"),
        ("t,u,q\n,Pa,Pa\n,1.5,1.5\n1,2.5,3\n2,3,4\n", "t", "row 3: found NaN"),
        ("n/a,1.5\n1,2.5\n2,3.5\n", 0, "row 1: found NaN"),
        ("0,oops,1\n1,2.5,1\n2,3.5,1\n", 1, "row 1: found 'oops'"),
        ("t,u\n0,1.5\nt,u\n2,3.5\n3,4.5\n", "u", "row 3: found 'u'"),
        ("t,u\n0,1.5\n1,2,5\n2,3.5\n", "u", "row 3: found 3 cells, expected 2"),
        ("t,u\n0,5,1,5\n1,5,2,5\n", "u", "row 1 has 2 names .* row 2 has 4 values"),
        ("t u q\n0 1 2\n1 2\n2 3 4\n3 4 5\n", "u", "row 3: found 2 cells, expected 3"),
        ("t;u\n1,000;1,234\n2,000;2,345\n", "u", "row 2: found '1,234', whose decimal mark"),
        ("t;u\n0,5;1,25\n1,5;1.234\n2,5;3,5\n", "u", "row 3: found '1.234', whose decimal mark"),
        ("12,5\n13,75\n", 0, "may be one number or two"),
        ('t,u,note\n0,1.5,"a\n1,2.5,b\n2,3.5,c\n', "u", "row 2: .* not closed"),
        ("t,u,u\n0,1,2\n", "t", "row 1 has the column name 'u' more than once"),
        ("t [s],t [ms]\n0.5,500\n", "t", r"could mean any of 't \[s\]', 't \[ms\]'"),
        ("t,u\n0.5,1\n", "v", "nothing named 'v'; its columns are 't', 'u'"),
        ("id,u\na,1.5\nb,2.5\nTotal,4\n", "u", 'row 4: .* totals.* range = ":3"'),
        ("t,u\n0,1.5\n1,(2.5)\n", "u", "row 3: .* a negative number or an estimate"),
        ("t,u\n0 s,1\n1 ms,2\n2 s,3\n3 s,4\n4 s,5\n", "t", "row 3: found '1 ms'"),
        ("t,u\n", "u", "no rows of numbers.* 't', 'u'"),
        ("", "u", "empty file"),
    ],
)
def test_a_doubtful_table_is_refused_with_its_row(text_file, text, key, message):
    path = text_file(text)
    with pytest.raises(InputError, match=message) as refusal:
        read_dataset(path).array(key)
    assert str(refusal.value).startswith(str(path))


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize(
    ("text", "keys", "expected"),
    [
        ("t;u\n1,000;1,234\n", {"decimal": ","}, {"t": [1], "u": [1.234]}),
        ("t;u\n1,000;1,234\n", {"decimal": "."}, {"t": [1000], "u": [1234]}),
        ("12,5\n13,75\n", {"decimal": ","}, {"0": [12.5, 13.75]}),
        ("12,5\n13,75\n", {"decimal": "."}, {"0": [12, 13], "1": [5, 75]}),
        ("12,05\n13,75\n", {}, {"0": [12.05, 13.75]}),
        ("heat release\n1.5\n2.5\n", {}, {"heat release": [1.5, 2.5]}),
        ("0,0.1,0.2\n10,1,2\n", {"header": 1}, {"0": [10], "0.1": [1], "0.2": [2]}),
        ("Run three of four\n1 2\n3 4\n", {"header": "none"}, {"0": [1, 3], "1": [2, 4]}),
        ("x\nt,u,u\n0,1.5,2\n1,3.5,4\nend\n", {"range": "A2:B4"}, {"t": [0, 1], "u": [1.5, 3.5]}),
        ("t,u,u\n0,1.5,2\n1,3.5,4\n", {"range": "C:C"}, {"u": [2, 4]}),
        ("f,0.1,0.25\n10,1,2\n20,3,4\n", {}, {"f": [10, 20], "0.1": [1, 3], "0.25": [2, 4]}),
        ("Gain\n;0,1;0,25\n10;1,5;2\n", {}, {"column 0": [10], "0.1": [1.5], "0.25": [2]}),
        ("# f 0.1 0.25\n10 1 2\n", {}, {"f": [10], "0.1": [1], "0.25": [2]}),
        ("f,g,\n1,2.5,3\n", {}, {"f": [1], "g": [2.5], "column 2": [3]}),
        ("f,R\n1,0.5-0.25i\n2,(1+2j)\n", {}, {"f": [1, 2], "R": [0.5 - 0.25j, 1 + 2j]}),
    ],
)
def test_columns_by_their_keys(text_file, text, keys, expected):
    data = read_dataset(DataFile(path=text_file(text), **keys))
    assert {name: data.array(name).tolist() for name in data.names} == expected


@pytest.mark.usefixtures("any_size")
def test_repeats_with_blanks_and_labels(text_file):
    data = read_dataset(text_file("id,a,b\n007,1.5,2\n1_2,,3\nx,4.5\n"))
    assert data.text("ID") == ["007", "1_2", "x"]
    assert_array_equal(data.array("a", blanks=True), [1.5, np.nan, 4.5])
    assert_array_equal(data.array("b", blanks=True), [2, 3, np.nan])


def test_a_large_file_reads_exactly_and_knows_its_rows(text_file):
    values = np.random.default_rng(0).normal(size=(60_000, 2))
    lines = ["a,b", *(f"{a!r},{b!r}" for a, b in values.tolist())]
    lines.insert(30_000, "")
    lines[59_000] = lines[59_000].split(",")[0] + ",nan"
    path = text_file("\n".join(lines))
    assert path.stat().st_size > text_body.LARGE_BYTES
    data = read_dataset(path)
    assert_array_equal(data.array("a"), values[:, 0])
    with pytest.raises(InputError, match="row 59001:"):
        data.array("b")


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "cp1252", "utf-16"])
def test_units_survive_the_encodings_of_excel(text_file, encoding):
    data = read_dataset(text_file("t [µs];Phase [°]\r\n1,5;180\r\n", encoding=encoding))
    assert_allclose([data.array("t", "s"), data.array("phase", "rad")], [[1.5e-6], [np.pi]])


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize(
    ("text", "names", "units"),
    [
        (",A = 0.1,,A = 0.2,\nf,g,ph,g,ph", "f|A = 0.1 g|A = 0.1 ph|A = 0.2 g|A = 0.2 ph", {}),
        (",0.1,,0.2,\nf,g,ph,g,ph\nHz,-,°,-,°", "f|0.1 g|0.1 ph|0.2 g|0.2 ph", {4: "°"}),
        ("f,G,,Ph/deg,\n,0.1,0.2,0.1,0.2", "f|G 0.1|G 0.2|Ph/deg 0.1|Ph/deg 0.2", {4: "deg"}),
        ("f,G,G,Ph,Ph\n,0.1,0.2,0.1,0.2", "f|G 0.1|G 0.2|Ph 0.1|Ph 0.2", {}),
        (",G,,Ph,\nf,5%,10%,5%,10%", "f|G 5%|G 10%|Ph 5%|Ph 10%", {}),
        ("f,G,,,\n,0.1,0.2,0.3,0.4", "f|G 0.1|G 0.2|G 0.3|G 0.4", {}),
        ("t [ms],pressure,,,\n,a,b,c,d", "t [ms]|a|b|c|d", {0: "ms"}),
        ("t,a,b,c,d\n,a.u.,a.u.,g,g", "t|a|b|c|d", {0: None, 2: "a.u."}),
        ("Power,10 kW,,,\n,0.1,0.2,0.3,0.4", "column 0|0.1|0.2|0.3|0.4", {}),
        ("# made at the old rig\nt,a,,c,d", "t|a|column 2|c|d", {}),
        (",A = 5 %,,9 kW,\nf,g,p,g,p", "f|A = 5 % g|A = 5 % p|9 kW g|9 kW p", {1: None, 3: None}),
        (",a [V],,b,\nf,g,p/°,g,p/°", "f|a [V] g|a [V] p/°|b g|b p/°", {1: "V", 4: "°"}),
        ("t,a,b,c,d\nms,g,m/s^2,slpm,bits", "t|a|b|c|d", {0: "ms", 3: "slpm"}),
        (",a,b,c,d\nt [ms],Pa,Pa,Pa,Pa", "t [ms]|a|b|c|d", {0: "ms", 1: "Pa"}),
        ("t,a,b,c,d\nms,,,,", "t|a|b|c|d", {0: "ms", 1: None}),
    ],
)
def test_two_rows_of_header(text_file, text, names, units):
    data = read_dataset(text_file(text + "\n1,2.5,3,4,5\n6,7.5,8,9,10\n"))
    assert data.names == tuple(names.split("|"))
    assert {position: data.unit(position) for position in units} == units
    assert data.array(0).tolist() == [1, 6]


@pytest.mark.usefixtures("any_size")
def test_a_header_above_the_range_gives_its_names_and_units(text_file):
    path = text_file("Run 3\nid,t,p\n,ms,Pa\n" + "".join(f"a,{i},{i}.5\n" for i in range(400)))
    data = read_dataset(DataFile(path=path, header=2, range="B304:C305"))
    assert (data.array("t", "s").tolist(), data.array("p").tolist()) == (
        [0.3, 0.301],
        [300.5, 301.5],
    )
    with pytest.raises(InputError, match="no rows of numbers"):
        read_dataset(DataFile(path=path, header=2, range="900:"))


@pytest.mark.parametrize("cells", ["B", "3:1", "C:A", "A0:B0", "1:2:3", "3B:4C", "ABCD:"])
def test_what_is_no_range_is_refused(text_file, cells):
    with pytest.raises(ValueError, match="expected cells such as"):
        DataFile(path=text_file(CLEAN), range=cells)


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("limit", [(reading, "MAX_TEXT_BYTES"), (text_body, "MAX_VALUES")])
def test_a_file_above_a_limit_is_refused(text_file, monkeypatch, limit):
    monkeypatch.setattr(*limit, 5)
    with pytest.raises(InputError, match="expected at most 5"):
        read_dataset(text_file(CLEAN))


def test_a_key_that_does_not_apply_is_refused(text_file):
    with pytest.raises(InputError, match="`sheet` does not apply to a text table"):
        read_dataset(DataFile(path=text_file(CLEAN), sheet="A"))


def test_a_small_table_needs_no_heavy_library(text_file):
    script = (
        "import sys; from romflame.io import read_signal, Channel\n"
        "read_signal(Channel(path=sys.argv[1], column='u'))\n"
        "print({'pandas', 'scipy', 'h5py', 'openpyxl', 'numba'} & set(sys.modules))"
    )
    command = [sys.executable, "-c", script, text_file(CLEAN)]
    assert subprocess.run(command, capture_output=True, text=True).stdout == "set()\n"
