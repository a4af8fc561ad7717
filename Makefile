PYTHON ?= python3
BIN := .venv/bin
READY := .venv/ready
# uv finds the interpreter in .python-version, or downloads it. Without uv on PATH, pip installs it.
LOCAL_UV := .cache/uv/bin/uv
UV := $(if $(shell command -v uv),uv,$(LOCAL_UV))

.PHONY: run test test-fast lint docs pins

run: $(READY)
	$(BIN)/starmass

test: $(READY)
	$(BIN)/pytest -n 2 --dist loadfile

test-fast: $(READY)
	$(BIN)/pytest -n 2 --dist loadfile -m "not slow and not browser"

lint: $(READY)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: $(READY)
	$(BIN)/zensical build --strict

# Moves requirements.txt to the latest releases that pyproject.toml allows.
pins: | $(filter $(LOCAL_UV),$(UV))
	$(UV) pip compile pyproject.toml --extra dev --universal --upgrade \
		--no-header --no-annotate --quiet -o requirements.txt

$(READY): .python-version pyproject.toml requirements.txt | $(filter $(LOCAL_UV),$(UV))
	$(UV) venv --quiet --clear --seed .venv
	$(UV) pip install --quiet --python .venv --compile-bytecode -r requirements.txt -e .
	$(BIN)/python -m starmass.cli.warmup
	touch $@

# Runs outside the checkout, where a pyenv shim would need the version in .python-version.
$(LOCAL_UV):
	cd / && $(PYTHON) -m pip install --quiet --target "$(CURDIR)/.cache/uv" uv
