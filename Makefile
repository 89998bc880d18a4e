# Each target sets up what it needs in .venv. Python 3.11+ is the only thing to install by hand.
#
#   make run                   the example task
#   make run TASK='...'        your own; ARGS='--recipe tweet' adds options
#   make test                  ARGS='tests/unit' chooses tests
#   make test-live             paid calls to a real provider; MODEL=openai:NAME chooses another
#   make lint

VENV ?= .venv
PYTHON ?= $(shell for python in python3 python3.14 python3.13 python3.12 python3.11 python; do \
	$$python -c 'import sys; sys.exit(sys.version_info < (3, 11))' 2>/dev/null \
	&& echo $$python && break; done)
BIN := $(VENV)/bin
INSTALL := $(BIN)/python -m pip install --quiet --disable-pip-version-check -c constraints.txt

# The task reaches the command through the environment, so neither make nor the shell reads it.
MAKEOVERRIDES =
ifeq ($(value TASK),)
override TASK := Explain database indexing to a 10 year old in exactly 4 short lines
else
override TASK := $(value TASK)
endif
export TASK

.PHONY: run test test-live lint

# The local model's libraries are large, so they are installed only when it is to be used.
run: $(VENV)/.base
	@if [ ! $(VENV)/.local -nt $(VENV)/.base ] \
		&& $(BIN)/python -m redraft.cli.needs_local $(ARGS); then \
		echo "Installing the local model's libraries." >&2 \
		&& $(INSTALL) -e '.[local]' >&2 && touch $(VENV)/.local; fi
	@$(BIN)/redraft run $(ARGS) -- "$$TASK"

test: $(VENV)/.dev
	$(BIN)/python -m pytest -n 4 --dist loadfile $(ARGS)

# Without tests/conftest.py, which hides every key from the other tests.
test-live: MODEL = gemini-3.5-flash-lite
test-live: $(VENV)/.dev
	REDRAFT_LIVE_MODEL='$(MODEL)' $(BIN)/python -m pytest --noconftest -vs --tb=short \
		tests/live/suite.py $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/lint-imports
	$(BIN)/mypy

$(BIN)/pip:
	@test -n "$(PYTHON)" || { echo "Redraft needs Python 3.11 or newer. Install it, or name it:" \
		"make PYTHON=/path/to/python" >&2; exit 2; }
	@$(PYTHON) -m venv $(VENV) >&2

$(VENV)/.base: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Redraft into $(VENV). This is done once." >&2
	@$(INSTALL) -e . >&2
	@touch $@

$(VENV)/.dev: pyproject.toml constraints.txt | $(BIN)/pip
	@echo "Installing Redraft, its extras and the test tools into $(VENV). This is done once." >&2
	@$(INSTALL) 'pip>=25.1' >&2
	@$(INSTALL) -e '.[all]' --group dev >&2
	@touch $(VENV)/.base $@

$(VENV)/.verify: $(VENV)/.dev
	@echo "Installing the verifier's libraries into $(VENV)." >&2
	@$(INSTALL) -e '.[verify]' >&2
	@touch $@
