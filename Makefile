VERSION := 0.1.0
BUILD ?= build
PREFIX ?= /usr/local
CLANG ?= clang
BPFTOOL ?= $(firstword $(wildcard /usr/sbin/bpftool) bpftool)
# Debian's own interpreter, because that is where its pytest package lives.
PYTHON ?= /usr/bin/python3
CFLAGS ?= -O2 -g
JOBS ?= $(shell nproc)
MAKEFLAGS += --no-print-directory

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wmissing-prototypes -Wno-missing-field-initializers \
	$(if $(WERROR),-Werror)
HOST_FLAGS := -std=gnu11 -D_GNU_SOURCE -DBG_VERSION='"$(VERSION)"' -Iinclude -Iuser -I$(BUILD) \
	-fno-strict-aliasing -pthread $(WARNINGS)
HARDEN := -fPIC -fvisibility=hidden -fstack-protector-strong -D_FORTIFY_SOURCE=2
BPF_FLAGS := -target bpf -mcpu=v3 -O2 -g -std=gnu11 -fno-strict-aliasing -Iinclude \
	-idirafter /usr/include/$(shell uname -m)-linux-gnu -Wall $(if $(WERROR),-Werror)
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all
# Each program loads only the libraries that it calls.
LIBS := -pthread -Wl,--as-needed,-z,relro,-z,now -lxdp -lbpf -lmnl -levent_extra -levent_core \
	-ljansson -lsqlite3 -linih -lidn2 -lunistring -lpsl -lhogweed -lnettle -lcurl -lz -llzma -lzstd -lzip \
	-lpcap -lnats -lcap -lm

sources = $(sort $(shell find $(1) -name '*.c' 2>/dev/null))
objects = $(patsubst %.c,$(BUILD)/$(1)/%.o,$(2))

MAINS := $(wildcard user/*/main.c)
DAEMON_SOURCES := $(call sources,user/daemon)
CLI_SOURCES := $(call sources,user/cli)
CORE_SOURCES := $(filter-out $(MAINS) $(DAEMON_SOURCES) $(CLI_SOURCES),$(call sources,user))
SKELETONS := $(patsubst bpf/%.bpf.c,$(BUILD)/%.skel.h,$(wildcard bpf/*.bpf.c))
PROGRAMS := $(if $(wildcard user/daemon/main.c),$(BUILD)/bloomgated) \
	$(if $(wildcard user/cli/main.c),$(BUILD)/bloomgate) \
	$(if $(wildcard user/fetch/main.c),$(BUILD)/bloomgate-fetch) $(BUILD)/bloomgate-replay

.PHONY: all run clean
.SECONDARY:
.DELETE_ON_ERROR:

all: $(PROGRAMS)

$(BUILD)/bloomgated: $(call objects,obj,$(DAEMON_SOURCES)) $(BUILD)/obj/core.a
$(BUILD)/bloomgate: $(call objects,obj,$(CLI_SOURCES)) $(BUILD)/obj/core.a
$(BUILD)/bloomgate-fetch: $(BUILD)/obj/user/fetch/main.o $(BUILD)/obj/core.a
$(BUILD)/bloomgate-replay: $(BUILD)/obj/user/replay/main.o $(BUILD)/obj/core.a
$(PROGRAMS):
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(LIBS)

$(BUILD)/obj/core.a: $(call objects,obj,$(CORE_SOURCES))
$(BUILD)/asan/core.a: $(call objects,asan,$(CORE_SOURCES))
$(BUILD)/%.a:
	@rm -f $@
	@$(AR) qcs $@ $^

$(BUILD)/obj/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) $(HARDEN) $(CPPFLAGS) $(CFLAGS) -MMD -MP -c -o $@ $<

$(BUILD)/asan/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) $(SANITIZE) -MMD -MP -c -o $@ $<

$(BUILD)/bpf/%.o: %.bpf.c
	@mkdir -p $(@D)
	$(CLANG) $(BPF_FLAGS) -MMD -MP -c -o $@ $<

# Linking drops DWARF and keeps BTF.
$(BUILD)/%.skel.h: $(BUILD)/bpf/bpf/%.o
	$(BPFTOOL) gen object $(BUILD)/$*.bpf.o $<
	$(BPFTOOL) gen skeleton $(BUILD)/$*.bpf.o name bg_$*_object >$@

$(BUILD)/obj/user/kernel/object.o $(BUILD)/asan/user/kernel/object.o: $(SKELETONS)

# Alone, a demonstration in namespaces of its own. With IFACE and LIST, the real thing.
run:
	@scripts/install-packages.sh build run
	@$(MAKE) -s -j$(JOBS) all
	@BUILD=$(BUILD) scripts/$(if $(IFACE)$(LIST),start.sh,demo.sh)

clean:
	rm -rf $(BUILD)

include $(sort $(wildcard user/*/*.mk tests/*.mk tests/*/*.mk packaging/*.mk))
-include $(shell find $(BUILD) -name '*.d' 2>/dev/null)
