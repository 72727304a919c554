"""The loop, and all that listens to it: evaluation, the run folder, sweeps, plots and replays."""
