"""The same VDN runs through Python, the command line, papermill and an exported file."""

import tempfile
from pathlib import Path

import nbformat
from timing import pin_to_one_core, timed, train

from minimarl.training.export import export

CASES = [(3, 2_000), (3, 200_000), (12, 50_000)]  # agents on spread, and steps

pin_to_one_core()
with tempfile.TemporaryDirectory() as scratch:
    exported, lesson = export("vdn", Path(scratch, "vdn.py"), "spread"), Path(scratch, "run.ipynb")
    for agents, steps in CASES:
        settings = f"steps={steps}, env_options=dict(N={agents})"
        code = f"import minimarl; minimarl.train('vdn', 'spread', {settings})"
        nbformat.write(nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(code)]), lesson)
        flags = "spread", "--steps", steps, "--env-options", f"N={agents}"
        runs = {
            "Python": timed("-c", code),
            "command line": train("vdn", *flags),
            "papermill": timed(
                "-m", "papermill", lesson, "out.ipynb", "-k", "python3", "-l", "python"
            ),
            "exported": timed(exported, *flags),
        }
        times = ", ".join(f"{name} {run.seconds:.1f} s" for name, run in runs.items())
        print(f"{agents} agents, {steps:,} steps: {times}; {runs['Python'].megabytes:.0f} MB")
