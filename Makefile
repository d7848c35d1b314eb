# Each target creates what it needs in .venv. `make PYTHON=/path/to/python ...` picks the Python.

BIN := .venv/bin
UV := $(shell command -v uv || echo .tools/bin/uv)
PYTHON ?= $(shell sh .ci/find-python)
SOURCES := $(shell find src/bayeszoo analytic models -type f -not -path '*/__pycache__/*')
# The tests run two at a time, so each keeps to one thread.
PYTEST := OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadgroup
BENCHMARKS ?= startup waiting linear logistic mixed networks streaming hierarchical gp growth \
  exact_against_nuts election_2008 mixture lda neural pymc_models pymc_speed

.PHONY: demo install test test-slow test-all lint wheel-check lowest-check bench bench-judge \
  audit constraints

demo: install
	@$(BIN)/bayeszoo demo --seed 1

install: .venv/installed

test: .venv/installed-dev
	$(PYTEST) -m "not slow"

test-slow: .venv/installed-dev
	$(PYTEST) -m slow

test-all: test test-slow

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

wheel-check: .venv/installed
	UV=$(abspath $(UV)) bash .ci/wheel-check

lowest-check: .venv/installed
	UV=$(abspath $(UV)) bash .ci/wheel-check lowest

bench: .venv/installed-dev .tools/bambi/installed
	@for name in $(BENCHMARKS); do \
	  PYTHONPATH=. BAMBI_PYTHON=$(abspath .tools/bambi/bin/python) $(BIN)/python benchmarks/$$name.py || exit; done

bench-judge:
	@$(MAKE) bench BENCHMARKS="judge judge_nuts judge_outside suite planted_faults conflicts nuts_choice checks"

audit: .venv/installed-dev
	$(BIN)/python -m benchmarks.audit

constraints: | $(UV)
	$(UV) pip compile -q pyproject.toml --all-extras --universal --python-version 3.12 \
	  --no-header --no-annotate -o constraints.txt

.tools/bin/uv:
	python3 -m venv .tools
	.tools/bin/python -m pip install --quiet uv

$(BIN)/python: | $(UV)
	$(UV) venv --quiet --allow-existing --python "$(PYTHON)" .venv

# A new source file needs a new link in the editable install, and bytecode of its own.
.venv/installed .venv/installed-dev: pyproject.toml constraints.txt $(SOURCES) | $(BIN)/python $(UV)
	@echo "Installing bayeszoo into .venv" >&2
	@$(UV) pip install --quiet --python $(BIN)/python --compile-bytecode -c constraints.txt \
	  -e ".$(if $(findstring -dev,$@),[dev])"
	@$(BIN)/python -m compileall -q build/__editable__*
	@touch $@ .venv/installed

# Bambi holds PyMC back, so this peer lives apart.
.tools/bambi/installed: | $(UV)
	$(UV) venv --quiet --allow-existing --python "$(PYTHON)" .tools/bambi
	$(UV) pip install --quiet --python .tools/bambi/bin/python --compile-bytecode "bambi==0.21.*"
	@touch $@
