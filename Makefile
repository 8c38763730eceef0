# Each target installs what it needs into .venv or .cache, and nowhere else if it can.
PYTHON ?= python3
BIN := .venv/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check
TOOLS := .cache/tools/bin
UV := $(TOOLS)/uv --quiet
APT := $$([ $$(id -u) = 0 ] || echo sudo) env DEBIAN_FRONTEND=noninteractive apt-get -qqy
CONDA ?= micromamba
EXTRAS ?= dask,parquet,train
export UV_SYSTEM_CERTS := true

.PHONY: demo setup qgis s3 test quick test-python test-qgis check zip bench translations
.PHONY: wine wheels qt6 oldest python39

demo: .venv/runtime
	$(PIP) matplotlib
	$(BIN)/python tools/demo.py

setup:
	$(MAKE) --jobs=2 .venv/dev s3

qgis:
	$(PYTHON) tools/run_in_qgis.py --install

# A local S3 server, for one test that skips without it. It follows QGIS, as both use conda's cache.
s3: qgis
	test -x .cache/s3/bin/minio || ! command -v $(CONDA) || $(CONDA) create --yes --quiet \
		--prefix $(CURDIR)/.cache/s3 --override-channels --channel conda-forge minio-server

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

# The checks of other systems. They are not part of .ci/run, and leave .venv alone.
wine: $(TOOLS)/uv .cache/wine/python/python.exe
	command -v wine || { $(APT) update && $(APT) install --no-install-recommends wine wine64; }
	$(TOOLS)/python tools/run_in_wine.py $(TESTS)

wheels: $(TOOLS)/uv
	$(UV) pip install --python $(TOOLS)/python --no-deps --editable .
	$(TOOLS)/python tools/check_wheels.py

qt6: $(TOOLS)/uv
	$(UV) pip install --python $(TOOLS)/python mypy PyQt6
	$(TOOLS)/python tools/check_qt6.py

oldest: $(TOOLS)/uv
	$(UV) venv --clear --python $(TOOLS)/python .cache/oldest
	$(UV) pip install --python .cache/oldest --resolution lowest-direct --editable '.[$(EXTRAS)]'
	$(TOOLS)/uv pip freeze --python .cache/oldest --exclude-editable > .cache/oldest/pins.txt
	$(UV) pip install --python .cache/oldest -c .cache/oldest/pins.txt duckdb geopandas hypothesis pip pytest
	.cache/oldest/bin/python -m pytest -m "not network" $(TESTS)

python39: $(TOOLS)/uv
	$(UV) venv --clear --python 3.9 .cache/python39
	$(UV) pip install --python .cache/python39 numpy pytest
	ln -s $(CURDIR) .cache/python39/lib/python3.9/site-packages/tilescribe
	.cache/python39/bin/python -m pytest tests/packaging/test_old_python.py

translations:
	mkdir -p i18n
	pylupdate5 plugin.py $$(find ui -name '*.py') -ts i18n/tilescribe_$(LANGUAGE).ts

$(TOOLS)/uv:
	$(PYTHON) -m venv .cache/tools
	$(TOOLS)/python -m pip install --quiet --disable-pip-version-check uv

.cache/wine/python/python.exe:
	CONDA_SUBDIR=win-64 $(CONDA) create --yes --quiet --prefix $(CURDIR)/$(@D) \
		--override-channels --channel conda-forge python=3.12

.venv/runtime: pyproject.toml
	$(PYTHON) -m venv .venv
	$(PIP) --editable .
	touch $@

.venv/dev: .venv/runtime
	$(PIP) torch==2.13.0
	$(PIP) --editable '.[dev]'
	touch $@
