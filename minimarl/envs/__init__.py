"""Batched built-in games, their PettingZoo views, and the adapter for outside games."""
