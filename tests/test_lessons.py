"""Lessons as papermill runs them. nbval runs them at their defaults."""

from pathlib import Path

import nbformat
import papermill
import pytest

import minimarl
from minimarl.notebook import Lesson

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


@every_lesson
def test_no_compared_cell_relies_on_a_semicolon(lesson):
    """nbval runs cells in a way that prints what a last semicolon would have hidden."""
    for cell in nbformat.read(lesson, 4).cells:
        compared = "nbval-ignore-output" not in cell.metadata.get("tags", [])
        assert not (cell.cell_type == "code" and compared and cell.source.endswith(";"))


@pytest.mark.slow
@every_lesson
def test_a_short_run_with_an_odd_seed_passes_and_writes_under_out(lesson, tmp_path):
    if "atari" in lesson.name:
        pytest.importorskip("multi_agent_ale_py")
    parameters = {"seed": "7", "steps": 1.5e3, "out": "mes résultats"}
    papermill.execute_notebook(lesson, "done.ipynb", parameters, progress_bar=False)
    assert {path.name for path in tmp_path.iterdir()} <= {"done.ipynb", "mes résultats"}
    assert all(7 <= minimarl.load(path.parent).seed <= 14 for path in tmp_path.rglob("config.json"))


@pytest.mark.slow
def test_a_misspelt_parameter_is_an_error():
    with pytest.raises(papermill.PapermillExecutionError, match="Did you mean 'steps'"):
        papermill.execute_notebook(LESSONS[0], "done.ipynb", {"step": 10}, progress_bar=False)


def test_claims_are_asserted_at_default_parameters_only():
    with pytest.raises(AssertionError, match="pigs fly"):
        Lesson("0", "runs", "None").check(False, "pigs fly")
    for seed, steps in [(1, None), (0, "1e3")]:
        Lesson(seed, "runs", steps).check(False, "pigs fly")
