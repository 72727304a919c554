"""One file for each method. This table is all that a new one must be added to."""

ALGORITHMS = {  # name: (file, summary)
    "random": ("uniform", "uniformly random legal actions: the floor in every plot"),
    "iql": ("iql", "independent Q-learning: each agent treats the others as scenery"),
    "vdn": ("vdn", "value decomposition: the team's value is a sum"),
    "qmix": ("qmix", "the team's value is a monotonic mix that depends on the state"),
}
