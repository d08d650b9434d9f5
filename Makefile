# Each target sets up what it needs in .venv.
PYTHON ?= python3
SOURCE ?= demo
BIN := .venv/bin

.PHONY: report lab test lint notebooks bench

report: .venv/installed  ## Write report/index.html for SOURCE
	$(BIN)/pitwall report "$$SOURCE" -o report
report: export SOURCE := $(SOURCE)

lab: .venv/installed  ## Open the notebooks in JupyterLab
	mkdir -p .venv/etc/jupyter/jupyter_server_config.d
	cp analysis_helpers/display/pitwall-uploads.json .venv/etc/jupyter/jupyter_server_config.d/
	$(BIN)/python -m jupyterlab --LabApp.default_url=/lab/tree/notebooks/training_analysis.ipynb

test: .venv/installed-dev  ## Run the tests
	$(BIN)/python -m pytest -q -n auto --dist worksteal

lint: .venv/installed-dev  ## Check style, types and layers, on Python 3.11 or later
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# One way only: `jupytext --sync` trusts dates, and can overwrite a newer .py.
notebooks: .venv/installed  ## Regenerate each .ipynb from its .py, without outputs
	$(BIN)/jupytext --quiet --to ipynb --update notebooks/*.py
	$(BIN)/jupyter nbconvert --log-level=WARN --clear-output notebooks/*.ipynb

bench: .venv/installed-dev  ## Time Pitwall against deepracer-utils
	$(BIN)/python benchmarks/speed.py

.venv/installed: pyproject.toml requirements.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[video]"
	touch $@

.venv/installed-dev: pyproject.toml requirements.txt | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable ".[dev]"
	touch .venv/installed $@

$(BIN)/python:
	$(PYTHON) -m venv .venv
