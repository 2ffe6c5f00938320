# The front door: each target installs what it needs, configures CMake and builds.
#   make            build/ptxlab and libptxlab, in release mode
#   make demo       a large kernel's time to first result, and its picture
#   make test       every test; those that need a GPU are skipped without one
#   make lint       formatting and static checks
#   make install    into PREFIX
#   make deb        a Debian package, in build-deb

BUILD ?= build
PREFIX ?= /usr/local
JOBS ?= $(shell nproc)
# For example: make test BUILD=build-asan CMAKE_FLAGS=-DPTXLAB_SANITIZERS=address,undefined
CMAKE_FLAGS ?=
CTEST_FLAGS ?=

# $(call configure,ON) also configures the tests, which need more packages.
configure = cmake -S . -B "$(BUILD)" -G Ninja -DCMAKE_INSTALL_PREFIX="$(PREFIX)" -DPTXLAB_TESTS=$(1) \
	$(CMAKE_FLAGS) >/dev/null
compile = cmake --build "$(BUILD)" --parallel $(JOBS)

.PHONY: all demo test lint install deb clean
.NOTPARALLEL:

all:
	@tools/setup build
	@$(call configure,OFF)
	@$(compile)

demo: all
	@"$(BUILD)/ptxlab-demo"

test:
	@tools/setup build test
	@$(call configure,ON)
	@$(compile)
	@ctest --test-dir "$(BUILD)" --parallel $(JOBS) --output-on-failure --no-tests=error $(CTEST_FLAGS)

lint:
	@tools/setup build test lint
	@$(call configure,ON)
	@tools/lint "$(BUILD)" $(JOBS)

install: all
	@cmake --install "$(BUILD)"
	@if [ -z "$(DESTDIR)" ] && [ "$$(id -u)" = 0 ]; then ldconfig || true; fi

deb: BUILD = build-deb
deb: PREFIX = /usr
deb:
	@tools/setup build deb
	@$(call configure,OFF -DPTXLAB_PORTABLE=ON)
	@$(compile) --target package

clean:
	rm -rf "$(BUILD)"
