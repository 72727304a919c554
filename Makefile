PYTHON ?= python3
BIN := $(CURDIR)/.venv/bin
OUT ?= out
LESSONS := $(sort $(wildcard notebooks/*.ipynb))

# The kernel that notebooks name is whichever `python` comes first.
export PATH := $(BIN):$(PATH)

.PHONY: install lab test test-fast lint course lessons

install: .venv/installed

.venv/installed: requirements.txt pyproject.toml
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 11) or sys.exit("Python 3.11 or newer is needed: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	"$(BIN)/python" -m pip install --quiet --upgrade pip setuptools
	"$(BIN)/python" -m pip install --quiet -r requirements.txt
	touch $@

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
