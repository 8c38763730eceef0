# Each target installs what it needs into .venv or .cache, and nowhere else if it can.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: demo setup qgis test quick test-python test-qgis check zip bench translations

demo: .venv/runtime
	$(PIP) matplotlib
	$(BIN)/python tools/demo.py

setup:
	$(MAKE) --jobs=2 .venv/dev qgis

qgis:
	$(PYTHON) tools/run_in_qgis.py --install

# The two suites run side by side, with a thread each.
test: setup
	rm -rf .cache/coverage
	OMP_NUM_THREADS=1 $(MAKE) --jobs=2 --keep-going test-python test-qgis
	$(BIN)/coverage combine --quiet
	$(BIN)/coverage report

quick: .venv/dev
	$(BIN)/python -m pytest --quiet -m "not slow and not network"

test-python: .venv/dev
	$(BIN)/coverage run -m pytest

test-qgis: .venv/dev
	$(BIN)/python tools/run_in_qgis.py

check: .venv/dev zip
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/python tools/check.py
	$(BIN)/python tools/check_secrets.py

zip:
	$(PYTHON) tools/make_zip.py

bench: .venv/dev
	$(BIN)/python tools/bench.py $(BENCH)

translations:
	mkdir -p i18n
	pylupdate5 plugin.py $$(find ui -name '*.py') -ts i18n/tilescribe_$(LANGUAGE).ts

.venv/runtime: pyproject.toml
	$(PYTHON) -m venv .venv
	$(PIP) --editable .
	touch $@

.venv/dev: .venv/runtime
	$(PIP) torch==2.13.0
	$(PIP) --editable '.[dev]'
	touch $@
