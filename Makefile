# Needs only Python 3.11 or later and make. If uv is not installed, a copy goes in .tools/.
PYTHON ?= python3
UV := $(or $(shell command -v uv),.tools/bin/uv)
SYNC := $(UV) sync --frozen --inexact

.PHONY: demo test check bench load setup

demo: | $(UV)
	$(SYNC) --no-dev
	.venv/bin/qassay analyze examples/ising_ansatz.py

test: setup
	.venv/bin/pytest -q -n auto --maxprocesses 4 --dist loadfile

check: setup
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports
	scripts/check_protos.sh

bench: | $(UV)
	$(SYNC) --group bench
	status=0; for name in gradients wide expressibility lie latency lint \
	        workflow_lint sim_cpu sandboxed_runs; do \
	    .venv/bin/python benchmarks/$$name.py || status=1; done; exit $$status

# Read only from the command line, so that a stray variable cannot aim the load at a server.
SERVICE =
USERS =
SECONDS =
PAUSE =
SERVER =
load: setup
	PYTHONPATH=tests .venv/bin/python -m load $(SERVICE) $(USERS:%=--users=%) \
	    $(SECONDS:%=--seconds=%) $(PAUSE:%=--pause=%) $(if $(SERVER),'--server=$(SERVER)')

setup: | $(UV)
	$(SYNC) --extra workflows --extra cirq

.tools/bin/uv:
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv
