"""How soon VDN reaches -34 on spread, beside JaxMARL's recorded time."""

from statistics import median

from timing import PEER_YARDSTICK, pin_to_one_core, train, yardstick

TARGET = -34
PEER_SECONDS = 87  # JaxMARL 0.2.0's vdn_rnn: recorded, not run here

pin_to_one_core()
speed = yardstick()
peer = PEER_SECONDS * PEER_YARDSTICK / speed
print(f"yardstick {speed:,.0f} steps/s, so JaxMARL's {PEER_SECONDS} s is {peer:.1f} s here")
for steps in range(500_000, 2_000_001, 50_000):
    runs = [train("vdn", "spread", "--steps", steps, "--seed", seed) for seed in range(3)]
    seconds, score = median(run.seconds for run in runs), median(run.score for run in runs)
    print(f"{steps:,} steps: {seconds:.1f} s, scores {[round(run.score, 1) for run in runs]}")
    if score >= TARGET:
        print(f"{peer / seconds:.1f} times sooner")
        break
