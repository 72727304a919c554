"""Run the benchmarks, one after another: python benchmarks [NAME ...].

With no name it runs those that need nothing more installed and print the tables of speed.
"""

import subprocess
import sys
from pathlib import Path

USUAL = ["games", "scaling", "interfaces", "time_to_score"]
scripts = {path.stem: path for path in Path(__file__).parent.glob("[!_]*.py")}
del scripts["timing"], scripts["simple_opponents"]  # a library, and a script that needs a run

names = sys.argv[1:] or USUAL
if unknown := set(names) - scripts.keys():
    sys.exit(f"There is no benchmark {min(unknown)!r}. Choose from: {', '.join(sorted(scripts))}.")
for name in names:
    print(f"\n## {name}\n", flush=True)
    subprocess.run([sys.executable, scripts[name]], check=True)
