PYTHON ?= python3
BIN := .venv/bin
NODE_SDKS := tests/sdks/node
PEER := loadtest/peer

.PHONY: demo run test lint load soak bench

demo: .venv/has-base
	@$(BIN)/gateway demo

run: .venv/has-base
	@$(BIN)/gateway serve

# Without npm, the tests of the Node and browser SDKs are skipped.
test: .venv/has-test $(if $(shell command -v npm),$(NODE_SDKS)/node_modules)
	$(BIN)/pytest -n auto --maxprocesses 4 $(ARGS)

lint: .venv/has-lint
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

load: .venv/has-load
	$(BIN)/python -m loadtest.scenario $(ARGS)

soak: .venv/has-load
	$(BIN)/python -m loadtest.soak $(ARGS)

bench: .venv/has-load $(PEER)/node_modules
	$(BIN)/python -m loadtest.bench $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed; name yours with: make PYTHON=python3.12")'
	$(PYTHON) -m venv .venv

.venv/has-%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check -e '.$(if $(filter base,$*),,[$*])'
	@touch $@

%/node_modules: %/package.json
	cd $* && npm install --no-package-lock --no-audit --no-fund
	@touch $@
