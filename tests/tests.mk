# Unit tests run under the sanitizers. Packet tests do not, as they also run under emulation.
UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/unit/test_*.c))
PACKET_TESTS := $(patsubst %.c,$(BUILD)/%,$(wildcard tests/packet/test_*.c))
TEST_SUPPORT := $(call sources,tests/support)
C_FILES = $(shell find bpf include user tests docs -name '*.[ch]')
SHELL_FILES = $(shell find .ci scripts packaging tests -type f -exec grep -lE '^\#!.*sh$$' {} +)

$(BUILD)/obj/tests/%.o $(BUILD)/asan/tests/%.o: HOST_FLAGS += -Itests

$(BUILD)/asan/support.a: $(call objects,asan,$(TEST_SUPPORT))
$(BUILD)/obj/support.a: $(call objects,obj,$(TEST_SUPPORT))

$(BUILD)/tests/unit/%: $(BUILD)/asan/tests/unit/%.o $(BUILD)/asan/support.a $(BUILD)/asan/core.a
	@mkdir -p $(@D)
	$(CC) $(SANITIZE) -o $@ $^ $(LIBS) -lcmocka

$(BUILD)/tests/packet/%: $(BUILD)/obj/tests/packet/%.o $(BUILD)/obj/support.a $(BUILD)/obj/core.a
	@mkdir -p $(@D)
	$(CC) $(CFLAGS) -o $@ $^ $(LIBS) -lcmocka

.PHONY: test-unit test-packet format
test-unit: $(UNIT_TESTS)
	@set -e; for test in $^; do $$test; done

test-packet: $(PACKET_TESTS)
	@set -e; for test in $^; do $$test; done

format:
	clang-format -i $(C_FILES)

# One file at a time: make tidy/user/base/file.c
tidy/%.bpf.c: %.bpf.c
	@clang-tidy --quiet $< -- $(BPF_FLAGS)
tidy/%.c: %.c $(SKELETONS)
	@clang-tidy --quiet $< -- $(HOST_FLAGS) -Itests
