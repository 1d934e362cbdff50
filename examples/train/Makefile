HLOC ?= hloc
BUILD ?= build

$(BUILD)/train: train.c $(BUILD)/loss.o $(BUILD)/descend.o
	$(CC) $(CFLAGS) -I$(BUILD) $^ -lm -o $@

$(BUILD)/loss.o: HLOCFLAGS += --grad 0-2
$(BUILD)/descend.o: HLOCFLAGS += --alias 0=0,1=1,2=2

$(BUILD)/%.o: %.mlir | $(BUILD)
	$(HLOC) compile $< $(HLOCFLAGS) -o $@ --header $(@:.o=.h) --depfile $(@:.o=.d)

$(BUILD):
	mkdir -p $@

.PHONY: run
run: $(BUILD)/train
	$<

-include $(BUILD)/*.d
