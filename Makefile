PYTHON ?= python3
BIN := .venv/bin
# The version that is tested. On Linux, the public index's build of it brings several GB of CUDA libraries.
# To do without them, set PIP_EXTRA_INDEX_URL to PyTorch's CPU index.
TORCH ?= torch==2.13.0

.PHONY: run test lint bench targets gate baseline studies wheel-check newest-python

run: .venv/installed
	$(BIN)/cachebench run +policy=tgn_ddpg $(SETTINGS)

test: .venv/installed
	$(BIN)/pytest -n auto --maxprocesses 4 --dist worksteal

lint: .venv/installed
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed
	$(BIN)/pytest benchmarks --benchmark-columns=min,median,max

targets: .venv/installed
	$(BIN)/pytest benchmarks -m target --benchmark-quiet

# The wider tolerance is for the policies whose floating point depends on the processor.
gate: .venv/installed
	$(BIN)/cachebench check benchmarks/baseline $(if $(JOBS),--jobs $(JOBS)) --tolerance runtime_s=off \
		$(foreach policy,minlp rpsa tgn_ddpg,--tolerance $(policy).all=5%+0.01)

baseline: .venv/installed
	rm -rf results/baseline
	$(BIN)/cachebench compare lru s3fifo decay minlp rpsa tgn_ddpg seed=0,1 requests=4000 items=200 --out results/baseline
	cp results/baseline/results.json results/baseline/series.parquet benchmarks/baseline

studies: .venv/installed
	$(BIN)/python -m benchmarks.leaderboard
	$(BIN)/python -m benchmarks.ablations

wheel-check: .venv/installed
	TORCH='$(TORCH)' bash .ci/wheel-check $(BIN)/python

newest-python:
	bash .ci/newest-python

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet '$(TORCH)' --editable '.[dev]'
	touch $@
