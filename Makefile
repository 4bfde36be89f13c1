VENV := .venv
BIN := $(VENV)/bin
DIR ?= .
# Passed through the environment, so that no folder name needs quoting.
export DIR

# The tests that start no sandbox and no panel.
QUICK := $(addprefix tests/,base blocked/test_feed.py blocked/test_scanner.py decision guard/test_rules.py \
	sbpl settings terminal test_layers.py test_source.py)

# A test drives several processes at once, so each worker gets two cores.
WORKERS ?= $(shell echo $$(( ($$(nproc 2>/dev/null || sysctl -n hw.ncpu) + 1) / 2 )))

.PHONY: run check test test-agents test-everyday test-weft setup lint bench screenshots lock

run: setup
	@echo 'To put enclave on your PATH:  mkdir -p ~/.local/bin && ln -sf "$(CURDIR)/$(BIN)"/enclave* ~/.local/bin/'
	@$(BIN)/enclave-tui -C "$$DIR"

check: lint
	$(BIN)/pytest -n auto -q $(QUICK)

test: lint
	@sh scripts/setup.sh test-tools
	$(BIN)/pytest -n $(WORKERS) -q
	@if [ "$$(uname -s) $$(id -u)" = "Linux 0" ]; then \
		echo "The boundary again, as an ordinary user"; \
		sh scripts/as_ordinary_user.sh $(BIN)/pytest -n $(WORKERS) -q -p no:cacheprovider tests/boundary; \
	fi

test-agents: setup
	sh scripts/test_agents.sh

test-everyday: setup
	sh scripts/test_everyday.sh

test-weft: setup
	sh scripts/test_weft.sh

lint: setup
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/mypy --platform darwin --cache-dir .mypy_cache/darwin --exclude /linux/ --follow-imports silent

setup:
	@sh scripts/setup.sh

bench: setup
	sh scripts/bench.sh

screenshots: setup
	$(BIN)/python scripts/screenshots.py

lock: setup
	$(BIN)/uv pip compile --quiet --universal --python-version 3.11 --no-header --no-annotate \
		--extra dev pyproject.toml --output-file requirements.lock
