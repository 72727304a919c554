"""One file for each method. This table is all that a new one must be added to."""

ALGORITHMS = {  # name: (file, summary)
    "random": ("uniform", "uniformly random legal actions: the floor in every plot"),
    "dqn": ("dqn", "deep Q-learning for one agent"),
    "iql": ("iql", "independent Q-learning: each agent treats the others as scenery"),
    "vdn": ("vdn", "value decomposition: the team's value is a sum"),
    "qmix": ("qmix", "the team's value is a monotonic mix that depends on the state"),
    "rainbow": ("rainbow", "distributional DQN, with one network for all players"),
    "ddpg": ("maddpg", "a policy that follows the gradient of its own critic"),
    "maddpg": ("maddpg", "ddpg whose critics see every agent"),
    "maddpg-om": ("maddpg", "maddpg with learned models of the other agents"),
    "sac": ("masac", "an actor-critic that also maximises entropy"),
    "masac": ("masac", "sac whose critics see every agent"),
    "masac-om": ("masac", "masac with learned models of the other agents"),
    "ippo": ("mappo", "proximal policy optimisation: learn from a round, then throw it away"),
    "mappo": ("mappo", "ippo whose critics see every agent"),
    "aordpg": ("aorpo", "maddpg-om that also learns from imagined play"),
    "aorpo": ("aorpo", "masac-om that also learns from imagined play"),
}
