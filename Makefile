# Any Python will do here. It only installs uv, which finds or fetches the one in .python-version.
PYTHON ?= python3
UV ?= .uv/bin/uv
VENV_PYTHON := .venv/bin/python$(shell cat .python-version)
BIN := $(CURDIR)/.venv/bin
OUT ?= out
LESSONS := $(sort $(wildcard notebooks/*.ipynb))

# The kernel that notebooks name is whichever `python` comes first.
export PATH := $(BIN):$(PATH)

.PHONY: install lab test test-fast lint course lessons

# From outside this folder, where pyenv would insist on .python-version.
.uv/bin/uv:
	cd / && $(PYTHON) -m venv --clear "$(CURDIR)/.uv"
	.uv/bin/python -m pip install --quiet --disable-pip-version-check "uv>=0.14"

# A .venv that another Python made has no such file, and is replaced.
$(VENV_PYTHON): | $(filter .uv/%,$(UV))
	$(UV) venv --clear --seed .venv

# Atari comes last and may fail, since SuperSuit's scaler has to be compiled.
install: | $(VENV_PYTHON) $(filter .uv/%,$(UV))
	@$(UV) pip install --python .venv -r requirements.txt
	@$(UV) pip install --python .venv -r pyproject.toml --extra atari 2> .venv/atari.log || \
		echo "Atari is left out (see .venv/atari.log). For lesson 9, install a C compiler and run make install."

lab: install
	"$(BIN)/jupyter" lab --notebook-dir=. --LabApp.default_url=/lab/tree/$(firstword $(LESSONS)) $(ARGS)

# A notebook's cells share a kernel, so each file stays on one worker.
test: install
	"$(BIN)/pytest" -n auto --maxprocesses 4 --dist loadfile --no-loadscope-reorder --nbval --nbval-current-env notebooks tests

test-fast: install
	"$(BIN)/pytest" -n auto --maxprocesses 4 -m "not slow" tests

lint: install
	"$(BIN)/ruff" check .
	"$(BIN)/ruff" format --check .
	"$(BIN)/mypy"

# make course ARGS="-p seed 1 -p steps 1e4"
course: install
	mkdir -p "$(OUT)"
	for lesson in $(notdir $(LESSONS)); do \
		"$(BIN)/papermill" notebooks/$$lesson "$(OUT)/$$lesson" -p out "$(OUT)/runs" $(ARGS) || exit 1; \
	done

# Refresh the outputs that are committed with the lessons.
lessons: install
	"$(BIN)/jupyter" nbconvert --to notebook --execute --inplace --ExecutePreprocessor.record_timing=False $(LESSONS)
