"""Ten times the steps, and how soon the commands that need no PyTorch answer."""

from statistics import median

from timing import pin_to_one_core, print_heading, print_row, timed, train

STEPS = 50_000  # more than the buffer below holds

pin_to_one_core()
print_heading("VDN on `spread`, with a buffer of 30,000", "Seconds", "Peak MB")
for steps in (STEPS, 10 * STEPS):
    run = train("vdn", "spread", steps=steps, buffer_size=30_000)
    print_row(f"{steps:,} steps", f"{run.seconds:.1f}", f"{run.megabytes:.0f}")

print_heading("Command", "Seconds")
for name, words in {
    "import torch": ("-c", "import torch"),
    "minimarl --help": ("-m", "minimarl", "--help"),
    "minimarl list": ("-m", "minimarl", "list"),
}.items():
    print_row(f"`{name}`", f"{median(timed(*words).seconds for _ in range(5)):.2f}")
