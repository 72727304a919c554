from importlib.util import find_spec

# The emulator has no wheels for some platforms, and the other lessons do not need it.
collect_ignore = [] if find_spec("multi_agent_ale_py") else ["09-rainbow-on-atari.ipynb"]
