# Each target sets up what it needs in .venv. The machine needs Python 3.10+ and Java 17+.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
MATRIX := matrix-spark35 matrix-connect matrix-serverless matrix-cluster matrix-s3

.PHONY: demo test slow lint docs peers kafka bench bench-peer anomalies chaos life fuzz lowest bench-limits soak matrix $(MATRIX)

demo: .venv/.spark
	$(BIN)/python demo/fetch_flights.py
	$(BIN)/python demo/load_by_month.py

test: lint
	$(BIN)/spark-quality doctor
	$(BIN)/pytest --numprocesses=2 --dist=loadfile

slow: .venv/.tools
	$(BIN)/pytest -m slow

lint: .venv/.tools
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python tests/structure.py

docs: .venv/.tools
	$(BIN)/python docs/generate.py
	$(BIN)/python -m tests.released.surface

kafka: .venv/.tools
	$(BIN)/pytest -m kafka tests/kafka

# With ODCS_EXAMPLES=FOLDER, each contract in that folder must load too.
peers: .venv/.tools .venv-dbt/.tools .venv-gx/.tools .venv-odcs/.tools
	$(BIN)/pytest tests/peers

# One platform at a time, and all of them even if one fails. Spark 4.2 in local mode is `make test`.
matrix:
	$(MAKE) --jobs=1 --keep-going $(MATRIX)

matrix-spark35: .venv-spark35/.tools
	.venv-spark35/bin/pytest --matrix -m "not kafka" --platform=spark35

matrix-connect matrix-serverless matrix-cluster matrix-s3: matrix-%: .venv/.matrix
	$(BIN)/pytest --matrix -m "not kafka" --platform=$*

bench: .venv/.spark
	$(BIN)/python benchmarks/write_overhead.py $(CASES)

bench-limits: .venv/.spark
	$(BIN)/python benchmarks/limits.py $(CASES)

bench-peer: .venv-peer/.tools
	.venv-peer/bin/python benchmarks/peer.py

anomalies: .venv/.spark
	$(BIN)/python demo/fetch_flights.py
	$(BIN)/python benchmarks/anomalies.py $(if $(NAB),--nab $(NAB))

chaos: .venv/.tools
	$(BIN)/pytest tests/chaos --verbose --min-kills 50

life: .venv/.tools
	$(BIN)/pytest tests/life --steps $(or $(STEPS),2000) --life-seed $(or $(SEED),0) -s

# Each target runs for FUZZ_SECONDS of CPU time, 600 by default.
fuzz: .venv/.tools
	$(BIN)/pytest tests/fuzz --verbose

lowest: .venv-lowest/.tools
	.venv-lowest/bin/python -m pip install --quiet --disable-pip-version-check $$(.venv-lowest/bin/python tests/lowest.py)
	.venv-lowest/bin/python -m pytest -p tests.lowest --ignore=tests/test_connect_smoke.py --ignore=tests/test_install.py

soak: .venv/.tools
	$(BIN)/python benchmarks/soak.py $(if $(BATCHES),--batches $(BATCHES))

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.version_info >= (3, 10) or sys.exit("Python 3.10 or later is needed: run make PYTHON=/path/to/python")'
	$(PYTHON) -m venv .venv

.venv/.spark: pyproject.toml | $(BIN)/python
	$(PIP) --editable ".[spark]"
	@touch $@

.venv/.tools: .venv/.spark
	$(PIP) --editable ".[spark,test,lint]"
	@touch $@

.venv/.matrix: .venv/.spark
	$(PIP) --editable ".[spark,test,matrix]"
	@touch $@

# Other Sparks and other tools pin their own versions, so each gets an environment of its own.
PACKAGES_spark35 := --editable ".[test]" pyspark==3.5.7 delta-spark==3.3.3
PACKAGES_lowest := --editable ".[spark,test]" grimp
PACKAGES_peer := pyspark==4.2.0 delta-spark==4.4.1 spark-expectations==2.10.1 jinja2 markdown pyyaml
PACKAGES_dbt := dbt-duckdb 'dbt-core<1.12'
PACKAGES_gx := great_expectations==1.25.0
PACKAGES_odcs := datacontract-cli==1.2.8

.venv-%/.tools: pyproject.toml
	$(PYTHON) -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet --disable-pip-version-check $(PACKAGES_$*)
	@touch $@
