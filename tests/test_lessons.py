"""Lessons as papermill runs them. nbval runs them at their defaults."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import nbformat
import papermill
import pytest

import minimarl
from minimarl.notebook import Lesson, Verdict

LESSONS = sorted((Path(__file__).parents[1] / "notebooks").glob("*.ipynb"))
every_lesson = pytest.mark.parametrize("lesson", LESSONS, ids=lambda path: path.stem)


@every_lesson
def test_committed_outputs_are_whole_small_and_clean(lesson):
    cells = [cell for cell in nbformat.read(lesson, 4).cells if cell.cell_type == "code"]
    assert [cell.execution_count for cell in cells] == list(
        range(1, len(cells) + 1)
    )  # nbval runs all
    outputs = [output for cell in cells for output in cell.outputs]
    assert not [
        each for each in outputs if each.output_type == "error" or each.get("name") == "stderr"
    ]
    assert lesson.stat().st_size < 1e6
    texts = [each.get("text") or each.data.get("text/plain", "") for each in outputs]
    assert not re.search(r"(^|\s)/\w+/|\d%\|", "\n".join(texts))  # a local path, or a bar


@every_lesson
def test_each_exercise_names_a_check_that_its_solution_passes(lesson):
    sources = [cell.source for cell in nbformat.read(lesson, 4).cells]
    (start,) = (i for i, source in enumerate(sources) if "## Exercises" in source)
    exercises = re.findall(r"^\d\. .*", sources[start], re.M)
    solutions = [source for source in sources[start:] if source.startswith("# Solution ")]
    assert 2 <= len(exercises) <= 3
    for number, (exercise, solution) in enumerate(zip(exercises, solutions, strict=True), 1):
        assert f"`check_{number}(" in exercise
        assert re.search(rf"^(assert |lesson.check\()check_{number}\(", solution, re.M)


@every_lesson
def test_a_lesson_cites_papers_and_links_to_its_neighbours(lesson):
    ending, place = nbformat.read(lesson, 4).cells[-1].source, LESSONS.index(lesson)
    assert re.search(r"## Sources\n\n- .*\*, \d{4}", ending)
    for neighbour in {*LESSONS[max(place - 1, 0) : place + 2]} - {lesson}:
        assert f"({neighbour.name})" in ending


@every_lesson
def test_no_compared_cell_relies_on_a_semicolon(lesson):
    """nbval runs cells in a way that prints what a last semicolon would have hidden."""
    for cell in nbformat.read(lesson, 4).cells:
        compared = "nbval-ignore-output" not in cell.metadata.get("tags", [])
        assert not (cell.cell_type == "code" and compared and cell.source.endswith(";"))


@pytest.mark.slow
@every_lesson
def test_a_short_run_with_an_odd_seed_passes_and_writes_under_out(lesson, tmp_path):
    parameters = {"seed": "7", "steps": 1.5e3, "out": "mes résultats"}
    papermill.execute_notebook(lesson, "done.ipynb", parameters, progress_bar=False)
    assert {path.name for path in tmp_path.iterdir()} <= {"done.ipynb", "mes résultats"}
    assert all(7 <= minimarl.load(path.parent).seed <= 14 for path in tmp_path.rglob("config.json"))


@pytest.mark.slow
def test_a_misspelt_parameter_is_an_error():
    with pytest.raises(papermill.PapermillExecutionError, match="Did you mean 'steps'"):
        papermill.execute_notebook(LESSONS[0], "done.ipynb", {"step": 10}, progress_bar=False)


BREAKS = {  # a lesson, a file of the library, an edit to it, and what nbval must then say
    "listing": (1, "envs/grid.py", "== self.goals", "== self.goals  # edited", "text/markdown"),
    "exact result": (1, "envs/grid.py", "limit=50", "limit=40", "both at once: -8.0"),
    "learner": (7, "parts/optimisation.py", "detach(), tau)", "detach(), 0)", "QMIX 8, and this"),
}


@pytest.mark.slow
@pytest.mark.parametrize("name", BREAKS)
def test_nbval_fails_when_the_library_is_broken(name, tmp_path):
    number, file, old, new, complaint = BREAKS[name]
    file = shutil.copytree(Path(minimarl.__file__).parent, tmp_path / "minimarl") / file
    file.write_text(file.read_text("utf-8").replace(old, new), "utf-8")
    lesson = shutil.copy(LESSONS[number - 1], tmp_path)
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-x", "--nbval", "--nbval-current-env", lesson],
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == pytest.ExitCode.TESTS_FAILED
    assert complaint in done.stdout


def test_a_verdict_says_whether_and_why():
    assert Verdict(1 < 2, "it fits") and repr(Verdict(1 < 2, "it fits")) == "Right: it fits."
    assert not Verdict([], "it is empty")
    assert repr(Verdict([], "it is empty")) == "Not yet: it is empty."


def test_claims_are_asserted_at_default_parameters_only():
    with pytest.raises(AssertionError, match="pigs fly"):
        Lesson("0", "runs", "None").check(False, "pigs fly")
    for seed, steps in [(1, None), (0, "1e3")]:
        Lesson(seed, "runs", steps).check(False, "pigs fly")
