"""What methods share: networks, replay, returns, exploration and optimisation."""
