PYTHON ?= python3
BIN := .venv/bin
READY := .venv/.ready
ACCEPTANCE := ../shared/acceptance/check.py
CHECKS := ranges render crds resolve templates cases

.PHONY: install demo test lint format acceptance generate lock bench sweep sweep-charts clean record-release push-image chaos
.PHONY: docs fuzz matrix soak test-slow test-chains test-pods test-containerd test-publishing test-upgrade test-olm

install: $(READY)

$(READY): pyproject.toml requirements.lock
	PYTHON=$(PYTHON) sh .ci/install
	touch $@

demo: $(READY)
	$(BIN)/clubhaul dev demo

# Four workers suit two cores, since the end-to-end tests mostly wait. Those go first, so that short ones fill the end.
test: lint
	$(BIN)/clubhaul dev fetch
	$(BIN)/pytest -n 4 --dist loadgroup --no-loadscope-reorder -m "not slow"

test-slow: $(READY)
	$(BIN)/pytest -n 4 --dist loadgroup -m slow

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-logo

format: $(READY)
	$(BIN)/ruff format .
	$(BIN)/ruff check --fix .

acceptance: $(READY)
	@if [ -f $(ACCEPTANCE) ]; then $(BIN)/python $(ACCEPTANCE) $(CHECKS); \
	else echo "Skipped: $(ACCEPTANCE) is absent."; fi

generate: $(READY)
	$(BIN)/clubhaul dev contracts contracts
	$(BIN)/clubhaul dev generate

docs: $(READY)
	$(BIN)/zensical build --strict --clean

lock:
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --extra dev --no-header --no-annotate \
		--generate-hashes pyproject.toml -o requirements.lock

# BENCH=name runs one module of tests/bench.
BENCH ?= $(filter-out __init__,$(basename $(notdir $(wildcard tests/bench/*.py))))
bench: $(READY)
	@failed=0; for name in $(BENCH); do $(BIN)/python -m tests.bench.$$name || failed=1; done; exit $$failed

clean:
	rm -rf .venv dist .cache .hypothesis .import_linter_cache .mypy_cache .pytest_cache .ruff_cache

sweep: $(READY)
	$(BIN)/python -m tests.sweep $(PACKAGES)

# CHARTS=DIR says where the charts are laid out, and ONLY='keda velero' takes some of them.
sweep-charts: $(READY)
	$(BIN)/python -m tests.sweep_charts $(ONLY)

BUILDER ?= docker
TAG ?= $(shell sed -n 's/^appVersion: //p' deploy/helm/Chart.yaml)
push-image:
	@test -n "$(IMAGE)" || { echo "Name the repository: make push-image IMAGE=registry.example/clubhaul" >&2; exit 2; }
	$(BUILDER) build $(if $(BASE_IMAGE),--build-arg BASE_IMAGE=$(BASE_IMAGE)) --tag $(IMAGE):$(TAG) .
	$(BUILDER) push $(IMAGE):$(TAG)

test-pods: $(READY)
	$(BIN)/python -m tests.pods

test-containerd: $(READY)
	$(BIN)/python -m tests.long.containerd

matrix: $(READY)
	$(BIN)/pytest -n 2 -rP tests/long/matrix.py

test-chains: $(READY)
	$(BIN)/pytest tests/long/chains.py

test-olm: $(READY)
	@test -n "$(OLM)" || { echo "Name the folder in which OLM v1 is built: make test-olm OLM=DIR" >&2; exit 2; }
	OLM=$(abspath $(OLM)) $(BIN)/pytest -rP tests/long/olm.py

test-publishing: $(READY)
	$(BIN)/pytest tests/long/publishing.py

YEARS ?= 3
soak: $(READY)
	$(BIN)/python -m tests.long.soak $(YEARS)

test-upgrade: $(READY)
	$(BIN)/pytest -n 2 tests/e2e/test_upgrade.py

SEEDS ?= 1-20
JOBS ?= 4
chaos: $(READY)
	$(BIN)/python -m tests.chaos --seeds $(SEEDS) --jobs $(JOBS) --faults '$(FAULTS)' $(if $(SHORT),--short)

SEED ?= 1
CASES ?= 5000
fuzz: $(READY)
	$(BIN)/python -m tests.fuzz --seed $(SEED) --cases $(CASES) $(ONLY)

# Run this once for each release, after setting its version.
record-release: $(READY)
	$(BIN)/python -m tests.record_release
