# The rules for `make lint` and `make format`. BUILD is a configured build directory.

JOBS := 1
FILES := $(patsubst ./%,%,$(shell find . -mindepth 1 -type d \
	\( -name '.*' -o -path './build*' \) -prune -o -type f -print))
CODE := $(filter %.cpp %.hpp %.cu %.cuh,$(FILES))
SCRIPTS := $(filter %.sh %.bash %.nhc,$(FILES)) .ci/run
PYTHON := $(filter-out tests/%,$(filter %.py,$(FILES)))
TIDY_CONFIGS := $(filter %.clang-tidy,$(FILES))

# Kernels are parsed as HIP, since clang does not support the newest CUDA toolkits.
get_cache_value = $(shell sed -n 's/^$1:[A-Z]*=//p' $(BUILD)/CMakeCache.txt)
KERNELS := $(filter %.cu,$(CODE))
HAS_HIP := $(shell grep -s '^  HIP module  *in ' $(BUILD)/summary.txt)
KERNEL_STAMPS := $(if $(HAS_HIP),$(KERNELS:%=$(BUILD)/tidy/%.ok))

.PHONY: lint format check-format check-layers check-scripts check-python check-cpp

lint: check-format check-layers check-scripts check-python check-cpp $(KERNEL_STAMPS)
	$(if $(HAS_HIP),,@echo "Not checked by clang-tidy, since HIP is not installed: $(KERNELS)")
	@echo "lint: clean ($(words $(CODE)) C++, $(words $(SCRIPTS)) shell and" \
		"$(words $(PYTHON)) Python files)"

format:
	@clang-format-22 -i $(CODE)

check-format:
	@clang-format-22 --dry-run --Werror $(CODE)

check-layers:
	@scripts/check-layers.sh

check-scripts:
	@shellcheck --external-sources $(SCRIPTS)

check-python:
	@mypy --strict --cache-dir $(BUILD)/mypy $(PYTHON)

# clang-tidy must read the standard library headers of the compiler that builds.
COMPILER = $(call get_cache_value,CMAKE_CXX_COMPILER)
TIDY_FLAGS = --gcc-install-dir=$(dir $(shell $(COMPILER) -print-libgcc-file-name)) \
	--sysroot=$(shell $(COMPILER) -print-sysroot 2>/dev/null)/ -fno-caret-diagnostics

check-cpp:
	@scripts/tidy.py --jobs $(JOBS) $(TIDY_CONFIGS:%=--config=%) $(TIDY_FLAGS:%=--flag=%) \
		$(BUILD) $(filter %.cpp,$(CODE))

HIP_FLAGS = -x hip --cuda-host-only -nogpulib -idirafter /usr/include -std=c++20 \
	--rocm-path=$(dir $(call get_cache_value,HIP_INCLUDE_DIR)) \
	-DLINKMETER_HIP -D__AMDGCN_WAVEFRONT_SIZE=64 -I$(CURDIR) -I$(CURDIR)/src

# The static analyzer cannot follow a kernel launch, so it would assume impossible arguments.
$(BUILD)/tidy/%.cu.ok: %.cu $(filter src/%.hpp src/%.cuh,$(CODE)) $(TIDY_CONFIGS) scripts/lint.mk
	@echo "clang-tidy $<"
	@clang-tidy-22 --quiet '--checks=-clang-analyzer-*' $< -- $(TIDY_FLAGS) $(HIP_FLAGS)
	@mkdir -p $(@D) && touch $@
