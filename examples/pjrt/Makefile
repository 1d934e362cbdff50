# `make run` compiles energy.mlir and its gradient to a PJRT executable, and runs that in a C host.
# The PJRT header is XLA's: `hloc setup xla-cpu` installs a copy.

HLOC ?= hloc
HLOC_HOME ?= $(or $(XDG_DATA_HOME),$(HOME)/.local/share)/hloc
PJRT_INCLUDE ?= $(HLOC_HOME)/xla-cpu-0.0.1/xla_plugins/xla_cpu_pjrt/include
PLUGIN ?= $(dir $(realpath $(shell command -v $(HLOC))))libhloc_pjrt.so

run: host energy.pjrt
	./host $(PLUGIN) energy.pjrt 1 2 3

energy.pjrt: energy.mlir
	$(HLOC) compile $< --grad 0 $(HLOC_FLAGS) -o $@

host: host.c
	$(CC) $(CFLAGS) -I$(PJRT_INCLUDE) $< -ldl -o $@

.PHONY: run
