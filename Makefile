# `make demo` and `make test` each install what they need first.

PYTHON ?= $(shell python3 -c 'import sys; assert sys.version_info >= (3, 12)' 2>/dev/null && \
  echo python3 || PYENV_VERSION=3.12 pyenv which python3 2>/dev/null || echo python3)
BUILD := build/dev
VENV := $(CURDIR)/.venv
# Numba, with the older NumPy that it needs.
NUMBA := $(CURDIR)/build/numba
MLIR = $(shell sh cmake/find-mlir.sh 2>/dev/null)
# Lazily expanded: MLIR may be installed only by the `system` target.
TOOLS = PATH="$(VENV)/bin:$(CURDIR)/$(BUILD)/bin:$(MLIR)/bin:$(MLIR)/libexec/llvm:$$PATH"
HEADER := $(CURDIR)/$(BUILD)/src/CMakeFiles/nf_dialect.dir/cmake_pch.hxx
PYTEST := pytest -n auto --maxprocesses 4 --dist worksteal
CXX_FILES = $(shell find src tools -name '*.cpp' -o -name '*.h')

.PHONY: demo test soak sanitize lint format benchmark wheel build system clean

demo: build
	$(VENV)/bin/python examples/shallow_water.py

test: build $(NUMBA)
	sh scripts/install-system-packages.sh test
	$(TOOLS) $(PYTEST)
	$(TOOLS) PYTHONPATH=$(NUMBA) NUMFUSE_DEVICE=cuda-emulated $(PYTEST)

soak: build
	$(TOOLS) pytest -m slow
	$(TOOLS) python tests/soak.py $(PROGRAMS)

sanitize: build
	$(TOOLS) sh scripts/sanitize.sh address,undefined
	$(TOOLS) sh scripts/sanitize.sh thread

# clang-tidy cannot read GCC's precompiled header, and takes twice as long without one of its own.
lint: build
	sh scripts/install-system-packages.sh lint
	$(VENV)/bin/pip install --quiet mypy ruff
	$(TOOLS) clang-format --dry-run --Werror $(CXX_FILES)
	$(TOOLS) ruff check
	$(TOOLS) ruff format --check
	$(TOOLS) mypy
	$(TOOLS) clang++ -w -std=c++23 -O2 -DNDEBUG -fPIC -fvisibility=hidden -fvisibility-inlines-hidden \
	  -I$(CURDIR)/src -isystem $(MLIR)/include -isystem $(CURDIR)/$(BUILD)/src \
	  -fpch-instantiate-templates -x c++-header $(HEADER) -o $(HEADER).pch
	$(TOOLS) run-clang-tidy -quiet -p $(BUILD) '$(CURDIR)/(src|tools)/.*\.cpp'

format:
	sh scripts/install-system-packages.sh lint
	$(TOOLS) clang-format -i $(CXX_FILES)
	$(TOOLS) ruff format

benchmark: build $(NUMBA)
	PYTHONPATH=$(NUMBA) $(VENV)/bin/python benchmarks/table.py

wheel:
	sh scripts/build-wheel.sh

# The lld beside MLIR, where there is one, links ten times as fast.
build: system $(VENV)/ready
	$(TOOLS) pip install --quiet --no-build-isolation --editable '.[test]' \
	  --config-settings build-dir=$(BUILD) --config-settings cmake.define.NUMFUSE_DEVELOP=ON \
	  $(if $(wildcard $(MLIR)/bin/ld.lld),--config-settings cmake.define.CMAKE_LINKER_TYPE=LLD)

system:
	@PYTHON="$(PYTHON)" sh scripts/install-system-packages.sh build
	@echo "Building numfuse. The first time takes a few minutes."

$(VENV)/ready: pyproject.toml | system
	test -d $(VENV) || $(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --upgrade pip cmake nanobind ninja numpy scikit-build-core
	touch $@

$(NUMBA): | $(VENV)/ready
	$(VENV)/bin/pip install --quiet --no-warn-conflicts --target $@ numba

clean:
	rm -rf build dist out $(VENV)
