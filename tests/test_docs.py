"""Every command and Python block of the manual runs, in order, page by page."""

import re
import runpy
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

import romflame
from romflame.cli import main

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(<!-- not run -->\s*)?^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def run_line(line):
    words = shlex.split(line, comments=True)
    if words[:1] != ["romflame"]:
        subprocess.run(line, shell=True, check=True)
        return
    # In this process, to save the imports. Pages are drawn by the tests of the reports.
    draws = words[1] not in ("init", "import-oscilos", "plugins")
    with pytest.raises(SystemExit) as stop:
        main(words[1:] + ["--no-report"] * draws)
    assert stop.value.code == (3 if "status 3" in line else 0), line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_documented_commands_run(page, tmp_path, monkeypatch):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    names = {"__name__": "__main__"}
    for skipped, language, code in BLOCK.findall(page.read_text("utf-8")):
        if language == "python" and not skipped:
            exec(compile(code, page.name, "exec"), names)
        elif language == "sh" and not skipped:
            for line in code.replace("\\\n", " ").splitlines():
                run_line(line)
    if page.name == "tutorial.md":
        hold_the_tutorial_to_its_figures(" ".join(page.read_text("utf-8").split()), names)


def quoted(pattern, text):
    return map(float, re.search(pattern, text).groups())


def hold_the_tutorial_to_its_figures(text, names):
    run, flames = (romflame.load_result(f"results/{name}.h5") for name in ("run", "compare"))
    frequency, amplitude = quoted(r"near (\d+) Hz, with an amplitude of u near (\d\.\d+)", text)
    assert run.frequency == pytest.approx(frequency, abs=1)
    assert run.amplitude == pytest.approx(amplitude, abs=0.05)
    (longest,) = quoted(r"One or two runs of under (\d\.\d+) s", text)
    assert 1 <= len(names["records"]) <= 2
    assert max(record["time"][-1] for record in names["records"]) < longest
    (overshoot,) = quoted(r"overshoots by (\d+)%", text)
    ratio = flames.flames["table"].amplitude / flames.flames["truth"].amplitude
    assert round(100 * (ratio - 1)) == overshoot


def test_the_example_answers_what_the_readme_says():
    headline = romflame.run(ROOT / "examples" / "burner.toml").headline()
    assert f"The example answers `{headline}`" in (ROOT / "README.md").read_text("utf-8")


def test_the_em2c_burner_gives_the_figures_of_the_readme(public_data):
    text = (ROOT / "README.md").read_text("utf-8")
    frequency, amplitude = quoted(r"EM2C.*?\| ([\d.]+) Hz and amplitude (\d\.\d+)", text)
    result = romflame.run(public_data.parent / "acceptance" / "cases" / "em2c.toml")
    assert (round(result.frequency, 1), round(result.amplitude, 2)) == (frequency, amplitude)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    text = BLOCK.sub("", page.read_text("utf-8"))
    for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", text):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8"), re.MULTILINE)
            slugs = [re.sub(r"[^\w\- ]", "", line.lower()).replace(" ", "-") for line in headings]
            assert anchor in slugs, f"{target}#{anchor}"


def test_every_key_of_a_case_and_of_a_flame_is_in_the_manual():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    kinds = [getattr(romflame, name) for name in romflame.__all__]
    kinds += romflame.Registry.installed().flame_types.values()
    tables = [k for k in kinds if isinstance(k, type) and not issubclass(k, romflame.Result)]
    keys = {key for table in tables for key in getattr(table, "model_fields", ())} - {"source"}
    assert not [key for key in keys if not re.search(rf"[`.\[ ]{key}[`\] ,]", manual)]


def test_the_figure_of_the_readme_can_be_drawn(tmp_path, monkeypatch):
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setattr("sys.argv", ["figure.py", str(tmp_path / "figure.svg")])
    names = runpy.run_path(str(ROOT / "examples" / "figure.py"))
    assert names["result"].state == "limit_cycle"
    assert "describing function" in (tmp_path / "figure.svg").read_text("utf-8")
