BIN := .venv/bin
# `make PYTHON=/path/to/python` selects the interpreter that creates .venv.
FIND_PYTHON := bash clusters/find_python.sh $(shell cat .python-version)
VENV_IS_USABLE := $(shell test -x $(BIN)/pip && PYTHON=$(BIN)/python $(FIND_PYTHON) 2>/dev/null)

.PHONY: install demo test test-slow test-cluster test-browser bench FORCE

install: .venv/installed

# Rebuilt if its interpreter is missing or has another version, or if it has no pip.
.venv/pyvenv.cfg: $(if $(VENV_IS_USABLE),,FORCE)
	@python=$$($(FIND_PYTHON)) && echo "Creating .venv with $$python" && "$$python" -m venv --clear .venv

.venv/installed: .venv/pyvenv.cfg pyproject.toml constraints.txt
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/skewtune tune glass0

test: install
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy --num-workers 2
	$(BIN)/lint-imports
	$(BIN)/pytest -q --numprocesses 2 --dist loadfile

# The tests that take longest. Among them are an MLflow server on PostgreSQL (which must be
# installed), and a model served from an environment that MLflow builds from the package index.
test-slow: install
	$(BIN)/pytest -q -m slow --numprocesses 2 --dist loadfile

# Needs root, and the packages that .ci/run installs.
test-cluster: install
	$(BIN)/pytest -q -m cluster tests/cluster

# Needs Chromium on the PATH.
test-browser: install
	$(BIN)/pytest -q -m browser tests/browser

bench: install
	$(BIN)/python -m benchmarks.speed
