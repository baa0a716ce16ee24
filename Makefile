# Every target sets up $(VENV) first. It takes Python 3.11 or later, and nothing else.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-cluster lint format bench bench-kind dist

demo: $(VENV)/.dev
	@$(BIN)/python -m examples.demo

# The tests mostly wait for servers, so they use more processes than a small machine has cores.
# They also start hundreds of programs, which are quicker with bytecode that is already written.
test: lint
	$(BIN)/python -m compileall -q pyclientgo examples benchmarks tests
	$(BIN)/python -m pytest -n 4 --dist loadfile --no-loadscope-reorder $(ARGS)

# On a kind cluster made from examples/cronjob/kind.yaml: logs, exec, CronJobs and deployed operators.
# The tests delete what they make. PACKAGES is explained in examples/deploy/Dockerfile.
KIND_NAME ?= kind
BASE ?= python:3.13-slim
test-cluster: $(VENV)/.dev
	@test -n "$(KUBECONFIG_FILE)" -a -n "$(IMAGE)" || { echo 'Usage: make test-cluster KUBECONFIG_FILE=path IMAGE=image-with-a-shell' >&2; exit 2; }
	$(BIN)/python -m pytest tests/cluster/pods.py tests/cluster/cronjobs.py tests/cluster/volcano.py tests/cluster/websites.py \
		--cluster-kubeconfig="$(KUBECONFIG_FILE)" --cluster-image="$(IMAGE)" --cluster-kind-name="$(KIND_NAME)" \
		--cluster-base="$(BASE)" --cluster-packages="$(PACKAGES)" $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

format: $(VENV)/.dev
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format

# One benchmark, on a local control plane: BENCHMARK is a folder of benchmarks/.
BENCHMARK ?= informers
bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks.$(BENCHMARK) $(ARGS)

# All of them, on a kind cluster that it creates and deletes. It needs kind and a container engine.
bench-kind: $(VENV)/.bench
	$(BIN)/python -m benchmarks.on_kind $(if $(NODE_IMAGE),--image="$(NODE_IMAGE)") $(ARGS)

dist: $(VENV)/.dev
	$(BIN)/python -m build

$(VENV)/.dev: setup.cfg
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: try make PYTHON=python3.12")'
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@

$(VENV)/.bench: $(VENV)/.dev
	$(BIN)/python -m pip install --quiet --editable '.[bench]'
	@touch $@
