PYTHON ?= python3
BIN := .venv/bin
# With it set, whatever pip left uncompiled would be compiled again at every start.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: run test lint clean

run: .venv/for-use
	$(BIN)/heaptrial run $(ARGS)

# Hundreds of tests start the command, and each would compile the package again.
test: .venv/for-development
	$(BIN)/python -m compileall -q harness
	$(BIN)/pytest --numprocesses=auto --maxprocesses=4 --dist=loadfile --no-loadscope-reorder $(ARGS)

lint: .venv/for-development
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	sh scripts/check-c.sh

clean:
	rm -rf .venv

.venv/created:
	sh scripts/make-venv.sh "$(PYTHON)" .venv
	touch $@

# A run imports a small part of what pip would spend a quarter of a minute compiling.
.venv/for-use: pyproject.toml .venv/created
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --no-compile --editable .
	touch $@

.venv/for-development: pyproject.toml .venv/created
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@ .venv/for-use
