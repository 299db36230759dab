# Each target does the set-up that it needs, into .venv/ and build/. See docs/building.md.

PYTHON ?= python3
# The Triton releases to test. The first is the one that .venv uses.
ALL_TRITONS := 3.6.0 3.7.0 3.7.1 3.8.0 3.9.0
TRITONS ?= $(ALL_TRITONS)
# The PyTorch that pins the first Triton. It is installed only where there is a GPU.
TORCH ?= torch==2.11.0
# The PyTorch that `make test` installs into build/torch/, the Triton that it pins, and the tests that need it,
# the longest first.
TEST_TORCH := 2.13.0
TEST_TORCH_TRITON := 3.7.1
TORCH_TESTS := test/simulator/test_sim_pytorch.py test/inductor test/kernels/test_kernels_torch.py \
	test/kernels/test_kernels_arguments.py test/bench/test_corpus_harness.py \
	test/simulator/test_sim_arguments.py::test_cpu_tensors_are_changed_in_place
PYTEST_ARGS ?= -n auto --maxprocesses 8

BIN := .venv/bin
export PATH := $(CURDIR)/$(BIN):$(PATH)
# Hundreds of the tests' processes import the package.
unexport PYTHONDONTWRITEBYTECODE
PIP := $(BIN)/python -m pip --disable-pip-version-check
DEFAULT_TRITON := build/triton/$(firstword $(ALL_TRITONS))
CXX_FILES = $(shell find include lib python/src third_party -name '*.cpp' -o -name '*.h')

.PHONY: build demo test test-torch lint format bench wheel clean extension toolchain gpu-packages
.DELETE_ON_ERROR:
.PRECIOUS: build/triton/%/.installed build/torch/%/.installed

build: extension .venv/.installed

demo: build gpu-packages
	$(BIN)/warpweave demo

test: lint $(addprefix test-,$(TRITONS)) test-torch

test-%: lit-% pytest-%
	@echo "Triton $*: all tests pass."

lit-%: build build/triton/%/.installed
	PYTHONPATH="$(CURDIR)/build/triton/$*" $(BIN)/lit --succinct --verbose test/lit

pytest-%: build gpu-packages build/triton/%/.installed
	PYTHONPATH="$(CURDIR)/build/triton/$*" $(BIN)/python -m pytest $(PYTEST_ARGS) $(TESTS)

# It differs little from 3.7.1, which runs them all.
pytest-3.7.0: TESTS := test/api test/nvidia test/simulator/test_sim_examples.py

# Only these tests see PyTorch, so the others do not pay for importing it.
test-torch: build build/triton/$(TEST_TORCH_TRITON)/.installed build/torch/$(TEST_TORCH)/.installed
	WARPWEAVE_TEST_ALL=1 PYTHONPATH="$(CURDIR)/build/triton/$(TEST_TORCH_TRITON):$(CURDIR)/build/torch/$(TEST_TORCH)" \
		$(BIN)/python -m pytest $(PYTEST_ARGS) --maxschedchunk=1 --junitxml=build/torch/results.xml $(TORCH_TESTS)
	@grep -q ' skipped="0"' build/torch/results.xml || { echo "A test that needs PyTorch was skipped."; exit 1; }
	@echo "PyTorch $(TEST_TORCH): all tests pass."

lint: .venv/.tools
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/clang-format --dry-run --Werror $(CXX_FILES)
	$(BIN)/mypy

format: .venv/.tools
	$(BIN)/ruff check --fix-only
	$(BIN)/ruff format
	$(BIN)/clang-format -i $(CXX_FILES)

bench: build gpu-packages
	$(BIN)/python -m bench hopper $(BENCH_ARGS)

wheel: .venv/.tools toolchain
	$(PIP) install --quiet auditwheel patchelf
	rm -rf build/wheel
	$(PIP) wheel --no-deps --no-build-isolation --wheel-dir build/wheel .
	$(BIN)/auditwheel repair --wheel-dir dist build/wheel/*.whl

clean:
	rm -rf .venv build dist python/*.egg-info python/warpweave/*.so

extension: .venv/.tools toolchain
	$(BIN)/python setup.py --quiet build_ext --inplace

toolchain:
	@$(PYTHON) scripts/toolchain.py --install

gpu-packages: .venv/.installed
	@if nvidia-smi -L >/dev/null 2>&1 && ! $(BIN)/python -c 'import torch' 2>/dev/null; then $(PIP) install '$(TORCH)'; fi

.venv/.tools: requirements-dev.txt
	$(PYTHON) scripts/make_venv.py .venv
	$(PIP) install --quiet --requirement $<
	touch $@

# A path file, rather than a second copy, gives .venv its Triton.
.venv/.installed: .venv/.tools $(DEFAULT_TRITON)/.installed pyproject.toml setup.py python/warpweave.pth | extension
	$(PIP) install --quiet --no-deps --no-build-isolation --editable .
	echo "$(CURDIR)/$(DEFAULT_TRITON)" > "$$($(BIN)/python -c 'import site; print(site.getsitepackages()[0])')/triton.pth"
	touch $@

build/triton/%/.installed: | .venv/.tools
	$(PIP) install --quiet --no-deps --upgrade --target $(@D) triton==$*
	touch $@

# A CUDA build needs its libraries to be imported at all. It also brings a Triton, which goes again.
build/torch/%/.installed: | .venv/.tools
	$(PIP) install --quiet --upgrade --target $(@D) torch==$*
	rm -rf $(@D)/triton $(@D)/triton-*
	touch $@
