# Every target sets up its virtual environment first, which needs only Python 3.11 or later.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

# The tests mostly wait for servers, so they use more processes than a small machine has cores.
PARALLEL := -n 4 --dist loadfile --no-loadscope-reorder

.PHONY: demo test test-released test-install test-lowest test-cluster lint format bench bench-kind dist

demo: $(VENV)/.dev
	@$(BIN)/python -m examples.demo

# The tests start hundreds of programs, which start faster if their bytecode is already compiled.
test: lint
	$(BIN)/python -m compileall -q pyclientgo examples benchmarks tests
	$(BIN)/python -m pytest $(PARALLEL) $(ARGS)

# Compares the API and the examples with version 0.1, and runs that version's examples and manual
# against the current library. It takes that version from the git history.
test-released: $(VENV)/.dev
	$(BIN)/python -m compileall -q pyclientgo
	$(BIN)/python -m pytest tests/release/v0_1/check_examples.py tests/release/test_compatibility.py \
		tests/release/test_stored_objects.py
	$(BIN)/python -m tests.release.v0_1.run_tests $(PARALLEL) $(ARGS)

# Installs the wheel and a git URL with each extra. tests/conftest.py would hide pip's proxy from it.
test-install: $(VENV)/.dev
	$(BIN)/python -m pytest --noconftest -n 2 --timeout=900 tests/release/check_install.py $(ARGS)

# The tests, with the oldest dependencies and the oldest API server that are supported.
LOWEST_VENV ?= .venv-lowest
test-lowest: $(LOWEST_VENV)/.lowest
	$(LOWEST_VENV)/bin/python -m compileall -q pyclientgo examples benchmarks tests
	PYCLIENTGO_KUBERNETES_VERSION=1.29 $(LOWEST_VENV)/bin/python -m pytest $(PARALLEL) $(ARGS)

# Tests logs, exec, CronJobs and deployed operators on a kind cluster from examples/cronjob/kind.yaml.
# The tests delete the objects that they create. PACKAGES is explained in examples/deploy/Dockerfile.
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

# Runs one benchmark on a local control plane. BENCHMARK names a folder of benchmarks/.
BENCHMARK ?= informers
bench: $(VENV)/.bench
	$(BIN)/python -m benchmarks.$(BENCHMARK) $(ARGS)

# Runs every benchmark on a temporary kind cluster. It needs kind and a container engine.
bench-kind: $(VENV)/.bench
	$(BIN)/python -m benchmarks.on_kind $(if $(NODE_IMAGE),--image="$(NODE_IMAGE)") $(ARGS)

dist: $(VENV)/.dev
	$(BIN)/python -m build

$(VENV)/.dev: setup.cfg
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: try make PYTHON=python3.12")'
	test -x $(BIN)/python || $(PYTHON) -m venv $(VENV)
	$(BIN)/python -m pip install --quiet --editable '.[dev]'
	@touch $@

$(LOWEST_VENV)/.lowest: setup.cfg
	test -x $(@D)/bin/python || $(PYTHON) -m venv $(@D)
	$(@D)/bin/python tests/release/lowest.py > $(@D)/constraints.txt
	$(@D)/bin/python -m pip install --quiet --constraint $(@D)/constraints.txt --editable '.[dev]'
	@touch $@

$(VENV)/.bench: $(VENV)/.dev
	$(BIN)/python -m pip install --quiet --editable '.[bench]'
	@touch $@
