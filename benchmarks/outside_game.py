"""Training on mpe2's own spread, as a share of the speed of only stepping it."""

from timing import pin_to_one_core, train, yardstick

STEPS = 150_000

pin_to_one_core()
bare, run = yardstick(), train("vdn", "mpe/simple_spread-v4", steps=STEPS)
speed = STEPS / run.seconds
print(f"stepping {bare:,.0f} steps/s; training {speed:,.0f} steps/s; share {speed / bare:.2f}")
