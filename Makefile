PYTHON ?= python3
BIN := .venv/bin
# Named, because otherwise pip may take a newer build with several GB of CUDA libraries.
TORCH ?= torch==2.13.0

.PHONY: run test lint bench wheel-check

run: .venv/installed
	$(BIN)/cachebench run +policy=tgn_ddpg

test: .venv/installed
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed
	$(BIN)/pytest benchmarks --benchmark-columns=min,median,max

wheel-check: .venv/installed
	TORCH='$(TORCH)' bash .ci/wheel-check $(BIN)/python

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet '$(TORCH)' --editable '.[dev]'
	touch $@
