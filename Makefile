PYTHON ?= python3
JOBS ?= 4
VENV := .venv
BIN := $(VENV)/bin
UV := $(BIN)/uv
READY := $(VENV)/ready

.PHONY: demo test soak lint setup generate wheel lock bench-adapter bench-replicas bench-nodes bench-forecast bench-sizing bench-scrape bench-scale

demo: $(READY)  ## Show load turning into pods and nodes; ARGS=--keep leaves the cluster up
	@$(BIN)/trimtab demo $(ARGS)

test: $(READY)  ## Run every test, in JOBS processes with a sandbox each; ARGS goes to pytest
	@# The tests start hundreds of processes, and each would compile afresh where Python may not cache.
	$(BIN)/python -m compileall -q trimtab adapter scaler core
	$(BIN)/python -m trimtab.sandbox.binaries
	@# pytest exits with 5 when ARGS leaves it no test, which is a fault only if both do.
	$(BIN)/pytest -m 'not alone' --numprocesses=$(JOBS) --dist=loadfile --no-loadscope-reorder $(ARGS); first=$$?; \
	$(BIN)/pytest -m alone $(ARGS); case $$first$$? in 00|05|50) ;; *) exit 1;; esac

soak: $(READY)  ## An hour of faults, judged from outside; see docs/faults.md
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m soak $(ARGS)

lint: $(READY)  ## Run ruff, mypy and import-linter
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench-adapter: $(READY)  ## Measure against prometheus-adapter, whose binary is at PEER_ADAPTER
	$(BIN)/python -m benchmarks.adapter $(ARGS)

bench-replicas: $(READY)  ## Measure the replica loop beside the stock HPA
	$(BIN)/python -m benchmarks.replicas $(ARGS)

bench-nodes: $(READY)  ## Measure node plans, their cost, and Cluster Autoscaler if its binary is at PEER_CA
	$(BIN)/python -m benchmarks.nodes $(ARGS)

bench-forecast: $(READY)  ## Measure forecasting beside the HPA tuned in hindsight, and what it costs
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m benchmarks.forecast $(ARGS)

bench-sizing: $(READY)  ## Measure right-sizing beside the VPA and KRR, and a report on 1,000 containers
	OPENBLAS_NUM_THREADS=1 $(BIN)/python -m benchmarks.sizing $(ARGS)

bench-scrape: $(READY)  ## Measure a scrape of trimtab's own metrics
	$(BIN)/python -m benchmarks.scrape $(ARGS)

bench-scale: $(READY)  ## Measure the whole service at two sizes, past its capacity, and under churn
	$(BIN)/python -m benchmarks.scale $(ARGS)

setup: $(READY)  ## Make the virtual environment

generate: $(READY)  ## Write the dashboards, the chart's files, the Kustomize bases and the reference
	$(BIN)/python -m grafana.generate
	$(BIN)/python -m deploy.generate
	$(BIN)/python -m docs.generate

wheel: $(READY)  ## Build a wheel into dist/
	$(UV) build --wheel --no-build-isolation --python $(BIN)/python

lock: $(UV)  ## Pin the dependencies in pyproject.toml; ARGS=--upgrade moves the pins
	$(UV) pip compile pyproject.toml --group dev --all-extras --universal --python-version 3.11 --generate-hashes \
		--no-header --no-annotate --quiet --output-file requirements/lock.txt $(ARGS)

$(UV): requirements/uv.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || \
		{ echo "trimtab needs Python 3.11 or later. Name one: make PYTHON=python3.11" >&2; exit 1; }
	@echo "Making a virtual environment in $(VENV)" >&2
	@$(PYTHON) -m venv $(VENV) >&2 || \
		{ echo "This Python cannot make a virtual environment. On Debian or Ubuntu, install python3-venv." >&2; exit 1; }
	@$(BIN)/pip install --quiet --disable-pip-version-check --require-hashes -r requirements/uv.txt >&2
	@touch $@

$(READY): $(UV) requirements/lock.txt pyproject.toml
	@$(UV) pip install --python $(BIN)/python --compile-bytecode --require-hashes -r requirements/lock.txt
	@$(UV) pip install --python $(BIN)/python --quiet --no-deps --no-build-isolation --editable .
	@touch $@
