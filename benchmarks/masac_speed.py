"""MASAC's steps a second on spread, beside the recorded speed of the AORPO authors' code."""

from timing import PEER_YARDSTICK, pin_to_one_core, train, yardstick

STEPS, PEER_SPEED = 200_000, 240

pin_to_one_core()
peer = PEER_SPEED * yardstick() / PEER_YARDSTICK
speed = STEPS / train("masac", "spread", steps=STEPS).seconds
print(f"{speed:,.0f} steps/s against {peer:.0f}: {speed / peer:.0f} times as fast")
