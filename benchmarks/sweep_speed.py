"""A sweep of 8 runs on 2 cores, as a share of the same runs one after another in one process."""

from timing import timed

STEPS = 150_000

serial = timed(
    "-c",
    f"import minimarl\nfor s in range(8): minimarl.train('vdn', 'spread', seed=s, steps={STEPS})",
)
sweep = timed(
    "-c",
    f"import minimarl; minimarl.sweep('vdn', 'spread', seeds=range(8), steps={STEPS}, workers=2)",
)
print(
    f"serial {serial.seconds:.1f} s; sweep {sweep.seconds:.1f} s; "
    f"share {sweep.seconds / serial.seconds:.2f}"
)
