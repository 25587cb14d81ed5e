# make bench [SUITE="name ..."] [ROWS=regex]. Each bench_*.c is a program that some suite runs.
BENCH_PROGRAMS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/bench/bench_*.c))
BENCH_OBJECTS := $(patsubst %.c,$(BUILD)/bpf/%.o,$(wildcard tests/bench/*.bpf.c))
BENCH_SUPPORT := $(call sources,tests/bench/support)

$(BUILD)/bpf/%.bpf.o: %.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/obj/bench.a: $(call objects,obj,$(BENCH_SUPPORT))

# One packet test needs the driver too, to send millions of packets.
$(BENCH_PROGRAMS) $(BUILD)/tests/packet/test_address_scale: $(BUILD)/%: $(BUILD)/obj/%.o \
		$(BUILD)/obj/bench.a $(BUILD)/obj/support.a $(BUILD)/obj/core.a | $(BENCH_OBJECTS)
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -o $@ $^ $(LIBS) -lcmocka

.PHONY: bench bench-programs
bench-programs: all $(BENCH_PROGRAMS)

bench:
	@scripts/install-packages.sh build run test bench
	@$(MAKE) -s -j$(JOBS) bench-programs
	@BUILD=$(BUILD) $(PYTHON) -B tests/bench/run.py $(if $(ROWS),--rows '$(ROWS)') $(SUITE)
