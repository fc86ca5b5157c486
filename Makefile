PYTHON ?= python3.14
BIN := .venv/bin
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt
SOURCE_DIRECTORIES := $(shell find components configs models pipeline serving -type d -not -name __pycache__)
COMPOSE := docker compose --file serving/deploy/compose.yaml
BENCHMARKS := runs data training transformer step layers quality translation server commands experiment

.PHONY: demo install test test-slow lint test-gpu test-flink test-tf-serving benchmark

demo: install
	$(BIN)/seq2seq run

install: .venv/package

test: .venv/tools lint
	$(BIN)/pytest --numprocesses 2 --dist loadfile -m 'not slow'

test-slow: .venv/tools install
	$(BIN)/pytest --numprocesses 2 -m slow

lint: .venv/tools install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	cd .venv && bin/mypy --config-file ../pyproject.toml
	$(BIN)/lint-imports

test-gpu: .venv/tools install
	$(INSTALL) 'tensorflow[and-cuda]'
	$(BIN)/python -c "import tensorflow as tf; assert tf.config.list_physical_devices('GPU'), 'no GPU'"
	$(BIN)/pytest -m devices

# Flink listens on every interface, so it gets a network that has only loopback.
test-flink: .venv/tools install
	rm -rf build/flink
	mvn --quiet --file tests/flink/pom.xml dependency:copy-dependencies \
	    -DoutputDirectory="$(CURDIR)/build/flink"
	FLINK_JARS="$(CURDIR)/build/flink" unshare --map-root-user --net \
	    sh -c 'ip link set lo up && $(BIN)/pytest tests/pipeline/test_runners.py -k flink'

test-tf-serving: .venv/tools demo
	MODELS="$(CURDIR)/runs/demo/serving"; export MODELS; \
	trap '$(COMPOSE) down' EXIT; $(COMPOSE) up --wait && \
	SEQ2SEQ_TF_SERVING=1 $(BIN)/pytest tests/serving/test_conformance.py

benchmark: .venv/tools install
	set -e; for name in $(BENCHMARKS); do $(BIN)/python benchmarks/$$name.py; done

.venv/dependencies: pyproject.toml constraints.txt
	@echo "Installing into .venv, which takes a few minutes the first time." >&2
	$(PYTHON) -m venv .venv
	$(INSTALL) --editable .
	@touch $@

.venv/tools: .venv/dependencies
	$(INSTALL) --editable '.[dev]' --config-settings editable_mode=strict
	@touch $@

# A strict editable install links each file, so it is redone when a directory changes.
.venv/package: .venv/dependencies $(SOURCE_DIRECTORIES)
	$(INSTALL) --no-deps --editable . --config-settings editable_mode=strict
	@touch $@
