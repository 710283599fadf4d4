PYTHON ?= python3
WORK ?= build/work
BIN := .venv/bin
STUBS := clients/python/fieldmark_client/v1
KSERVE_STUBS := server/fieldmark/serving/codecs/kserve/generated
RUNTIME := $(shell nvidia-smi -L >/dev/null 2>&1 && echo gpu || echo cpu)
SCALING := build/peers/scaling-$(RUNTIME)
export PATH := $(CURDIR)/$(BIN):$(PATH)
# Most packages are installed uncompiled, and each process that a test starts would compile them again.
unexport PYTHONDONTWRITEBYTECODE

.PHONY: demo test pytest lint stubs models reference reference-quick benchmark scaling soak check-install need-data

demo: .venv/serving
	@$(BIN)/python examples/demo.py

# Side by side, since the tests often wait on their servers.
test: .venv/everything
	@$(MAKE) --no-print-directory --jobs 2 lint pytest

pytest: .venv/everything
	$(BIN)/pytest -n 2 --dist loadfile

lint: .venv/everything
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	rm -rf build/stubs && proto/generate.sh build/stubs/client build/stubs/kserve
	diff -r -x __pycache__ build/stubs/client $(STUBS)
	diff -r -x __pycache__ build/stubs/kserve $(KSERVE_STUBS)
	@if command -v buf >/dev/null; then buf lint proto; else echo "skipped buf lint: no buf"; fi

stubs: .venv/everything
	proto/generate.sh $(STUBS) $(KSERVE_STUBS)
	npm ci --prefix clients/node --silent
	buf generate

models: need-data .venv/everything
	$(BIN)/python -m fieldmark_export train "$(DATA)" --work "$(WORK)" --out server/fieldmark/models

reference-quick: need-data .venv/everything
	$(BIN)/pytest tests/reference --data "$(DATA)"

reference: reference-quick
	$(BIN)/python -m fieldmark_export reference "$(DATA)" --work "$(WORK)"

benchmark: need-data .venv/everything
	$(BIN)/python benchmarks/role_cpu_time.py "$(DATA)/role/congress.jsonl.gz"
	$(BIN)/python benchmarks/bot_cpu_time.py "$(DATA)/pan19/en-dev.jsonl.gz"
	$(BIN)/python benchmarks/reading.py "$(DATA)/dumps/pheme.jsonl.gz"
	$(BIN)/python benchmarks/report.py "$(DATA)/dumps/pheme.jsonl.gz"
	$(BIN)/python benchmarks/ray_overhead.py
	$(BIN)/python benchmarks/spread.py
	$(BIN)/python benchmarks/overload.py
	$(BIN)/python benchmarks/isolation.py

scaling: $(SCALING)/installed
	$(SCALING)/bin/python benchmarks/scaling.py $(OPTIONS)

soak: .venv/everything
	$(BIN)/python benchmarks/soak.py

check-install:
	$(PYTHON) tests/check_install.py

need-data:
	@test -d "$(DATA)" || { echo "Give the data folder: make $(MAKECMDGOALS) DATA=path"; exit 2; }

.venv/serving: pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable ".[cpu]"
	@touch $@

# Most modules of these packages are never imported, and compiling them all takes minutes.
.venv/everything: .venv/serving
	$(BIN)/pip install --quiet --no-compile --editable ".[build,cpu,jetstream,kafka,otel,parquet,plot,ray,train,web,dev]"
	@touch $@

# An environment of its own, since the `gpu` extra cannot share one with `cpu`.
$(SCALING)/installed: pyproject.toml
	$(PYTHON) -m venv $(SCALING)
	$(SCALING)/bin/pip install --quiet --editable ".[$(RUNTIME)]" mosec==0.9.8
	@touch $@
