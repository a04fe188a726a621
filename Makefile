PYTHON ?= python3
# Each target has an environment of its own under this folder.
VENVS ?= .venvs

DEMO := $(VENVS)/demo
TEST := $(VENVS)/test

.PHONY: demo test lint benchmark

demo: $(DEMO)/installed
	$(DEMO)/bin/python examples/compare_digit_networks.py
	$(DEMO)/bin/python examples/watch_a_model.py

test: $(TEST)/installed
	$(TEST)/bin/python -m pytest --cov --cov-report=term-missing:skip-covered

lint: $(TEST)/installed
	$(TEST)/bin/ruff check .
	$(TEST)/bin/ruff format --check .
	$(TEST)/bin/mypy
	$(TEST)/bin/lint-imports

benchmark: $(DEMO)/installed
	$(DEMO)/bin/python benchmarks/all_pairs.py
	$(DEMO)/bin/python benchmarks/one_pair.py
	$(DEMO)/bin/python benchmarks/memory.py

$(DEMO)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(DEMO)
	$(DEMO)/bin/python -m pip install -q -c constraints.txt -e ".[plot]" pandas
	touch $@

$(TEST)/installed: pyproject.toml constraints.txt
	$(PYTHON) -m venv $(TEST)
	$(TEST)/bin/python -m pip install -q -c constraints.txt -e ".[test]" import-linter mypy ruff
	touch $@
