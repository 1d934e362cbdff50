# `make run` needs hloc[torch] and torchvision. EXPORT_FLAGS=--no-download does without ImageNet's weights.
PYTHON ?= python3

run: build/finetune
	cd build && ./finetune

build/finetune: finetune.c build/libstep.a
	$(CC) -O2 -Wall -Ibuild $^ -lm -pthread -o $@

build/libstep.a: export.py
	mkdir -p build
	cd build && $(PYTHON) ../export.py $(EXPORT_FLAGS)

.PHONY: run
