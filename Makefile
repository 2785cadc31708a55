PYTHON ?= python3
BIN := .venv/bin
COMMA := ,
INSTALL := $(BIN)/python -m pip install --quiet --constraint constraints.txt

.PHONY: demo test test-quick test-lowest lint docs check-wheel benchmark

demo: .venv/has-core
	$(BIN)/corank demo --report demo-report.html

test: .venv/has-test
	bash .ci/install-browser
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile

test-quick: .venv/has-test
	$(BIN)/pytest --numprocesses auto --maxprocesses 4 --dist loadfile -m "not slow and not browser"

# Everything that users install is at its lowest. The tools that only tests need then fit around it.
LOWEST := build/lowest
USED_EXTRAS := dask,faiss,fcs,parquet,r,safetensors,umap,zarr$(if $(LOWEST_EXTRAS),$(COMMA)$(LOWEST_EXTRAS))
test-lowest: .venv/has-lowest
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python $(LOWEST)
	$(BIN)/uv pip install --quiet --python $(LOWEST) --resolution lowest-direct --editable ".[$(USED_EXTRAS)]"
	$(BIN)/uv pip freeze --quiet --python $(LOWEST) --exclude-editable > $(LOWEST)/frozen.txt
	$(BIN)/uv pip install --quiet --python $(LOWEST) --constraint $(LOWEST)/frozen.txt --editable ".[test-tools]"
	NUMBA_CACHE_DIR=$(LOWEST)/kernels $(LOWEST)/bin/pytest --numprocesses auto --maxprocesses 4 \
		--dist loadfile -m "not slow and not browser"

lint: .venv/has-lint .venv/has-test
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	npx --yes @biomejs/biome@2.6.11 lint --error-on-warnings

# The gallery and the reference are written anew each time, so that no old page hides a warning.
docs: .venv/has-docs
	rm -rf build/manual docs/gallery docs/reference
	$(BIN)/sphinx-build --fail-on-warning --quiet docs build/manual

check-wheel: .venv/has-core
	bash .ci/check-wheel

# Both variables slow OpenBLAS, which the peers and the floors use.
benchmark: .venv/has-benchmark
	env -u OPENBLAS_CORETYPE -u OPENBLAS_L2_SIZE $(BIN)/python benchmarks/$(or $(NAME),speed).py $(ARGS)

$(BIN)/python:
	$(PYTHON) -m venv .venv

.venv/has-core: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable .
	touch $@

.venv/has-%: pyproject.toml constraints.txt | $(BIN)/python
	$(INSTALL) --editable ".[$*]"
	touch $@
