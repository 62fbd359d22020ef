# Needs only Python 3.11 or later and make. If uv is not installed, a copy goes in .tools/.
PYTHON ?= python3
UV := $(or $(shell command -v uv),.tools/bin/uv)
SYNC := $(UV) sync --frozen --inexact

.PHONY: demo test test-long test-unit check docs bench load pods admission autoscaling alerts neighbours torch setup

# The answer comes first, with bytecode only for what it imports. The rest is compiled afterwards,
# because a script in the sandbox cannot save bytecode, and would compile SciPy on every run.
demo: export PYTHONDONTWRITEBYTECODE =
demo: | $(UV)
	$(SYNC) --no-dev --no-compile-bytecode
	@test -e .venv/.compiled || echo "Loading the libraries (slow on the first run only)" >&2
	.venv/bin/qassay analyze examples/vqe.py
	@test .venv/.compiled -nt uv.lock || { \
	    echo "Compiling the other libraries, so that later runs start sooner (once only)" >&2; \
	    .venv/bin/python -m compileall -qq -j 0 -x /tests/ .venv/lib cli gateway libs services; \
	    touch .venv/.compiled; }

# These run whole pages of the manual, default studies and a thousand jobs, wait out time limits, or
# drive other programs. Together they take minutes.
LONG_TESTS = tests/docs/test_examples.py \
    $(patsubst %,tests/contract/test_%.py,load_scenarios repair replica_faults scaling_verdicts \
        discovery_limits workflow_limits desktop_app openevolve gpu_service)

test: setup
	.venv/bin/pytest -q -n auto --maxprocesses 4 --dist loadfile $(LONG_TESTS:%=--ignore=%)

test-long: setup
	.venv/bin/pytest -q -n auto --maxprocesses 4 --dist loadfile $(LONG_TESTS)

# The numbers and the logic, with no server.
test-unit: setup
	.venv/bin/pytest -q -n auto --maxprocesses 4 --dist loadfile tests/unit

check: setup
	.venv/bin/ruff check
	.venv/bin/ruff format --check
	.venv/bin/mypy
	.venv/bin/lint-imports
	scripts/check_protos.sh
	.venv/bin/python scripts/generate_docs.py --check

# Whether qassay resolves with the newest of the libraries that scripts import, and works there.
neighbours: setup
	.venv/bin/python scripts/check_neighbours.py --uv $(UV)

# Tests of PyTorch scripts skip without it. It is not in uv.lock, where PyPI's Linux build would
# bring 3 GB of CUDA. pip takes a CPU build if its settings name a place that has one.
torch: setup
	.venv/bin/python -m ensurepip > /dev/null
	.venv/bin/python -m pip install --quiet torch==2.13.0

docs: setup
	.venv/bin/python scripts/generate_docs.py

# `make bench BENCH="lie lint"` runs only those.
BENCH = verdicts repairs gradients noise expressibility wide layers loss fisher kernel lie latency \
    reading lint workflow_lint sim_cpu sandboxed_runs candidates training qec audits search synthesis \
    compare desktop stalls gateway replicas capacity growth_lab growth_runner \
    growth_workflows growth_discovery growth_gateway interfaces
# PauLie, a peer in lie.py, needs Python 3.12 or later.
PYTHON312 = $(shell $(UV) python find '>=3.12' 2> /dev/null)
NEWER = $(UV) run --quiet --frozen --isolated --python $(PYTHON312) --no-dev --group bench python
python_for = $(if $(and $(filter lie,$(1)),$(PYTHON312)),$(NEWER),.venv/bin/python)
# BQSKit, the peer in synthesis.py, gets an environment of its own.
bench: export BQSKIT_PYTHON = $(UV) run --quiet --no-project --isolated --with bqskit==1.2.1 python
bench: setup
	$(SYNC) --group bench
	@missed=; $(foreach name,$(BENCH),echo "== benchmarks/$(name).py"; \
	    PYTHONPATH=tests $(call python_for,$(name)) benchmarks/$(name).py || missed="$$missed $(name)";) \
	test -z "$$missed" || { echo "Missed or failed:$$missed"; exit 1; }

# Read only from the command line, so that a stray variable cannot aim the load at a server.
SERVICE =
USERS =
SECONDS =
PAUSE =
SERVER =
load: setup
	PYTHONPATH=tests .venv/bin/python -m load $(SERVICE) $(USERS:%=--users=%) \
	    $(SECONDS:%=--seconds=%) $(PAUSE:%=--pause=%) $(ONLY:%=--only=%) $(if $(SERVER),'--server=$(SERVER)')

# The deployment's tests. Their programs go in .tools/, unless they are installed.
CLUSTER := .venv/bin/pytest -q
missing = $(if $(shell for name in $(2); do command -v $$name > /dev/null || echo no; done),.tools/$(1))
POD_TOOLS := $(call missing,pods,kustomize bwrap tini)
PLANE_TOOLS := $(call missing,plane,etcd kube-apiserver kube-controller-manager kubectl)

pods: setup | $(POD_TOOLS)
	$(CLUSTER) $(patsubst %,tests/cluster/test_%.py,manifests ipv6 pods trial)

admission autoscaling: setup | $(POD_TOOLS) $(PLANE_TOOLS)
	$(CLUSTER) tests/cluster/test_$@.py

alerts: setup | $(POD_TOOLS) $(call missing,promtool,promtool)
	$(CLUSTER) tests/cluster/test_alerts.py

.tools/pods: PACKAGES = kustomize bubblewrap tini
.tools/plane: PACKAGES = etcd kubernetes-server kubernetes-client
.tools/pods .tools/plane:
	@command -v micromamba > /dev/null || \
	    { echo "Install micromamba, or from conda-forge: $(PACKAGES)"; exit 1; }
	micromamba create --yes --quiet --prefix $(CURDIR)/$@ --channel conda-forge $(PACKAGES)

# Unpacked, since installing Debian's package would start a server.
.tools/promtool:
	@command -v apt-get > /dev/null || { echo "Install promtool, from Prometheus."; exit 1; }
	work=$$(mktemp -d) && cd $$work && apt-get download prometheus && dpkg -x *.deb . && \
	    install -D usr/bin/promtool $(CURDIR)/$@/bin/promtool && rm -r $$work

setup: | $(UV)
	$(SYNC) --extra workflows --extra cirq --extra pennylane
	@.venv/bin/python -m compileall -qq cli gateway libs services

.tools/bin/uv:
	$(PYTHON) -m venv .tools
	.tools/bin/pip install --quiet uv
