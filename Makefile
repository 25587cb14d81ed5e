VERSION := 0.1.0
BUILD ?= build
PREFIX ?= /usr/local
WITH_FLEET ?= 1
CLANG ?= clang
BPFTOOL ?= $(firstword $(wildcard /usr/sbin/bpftool) bpftool)
PKG_CONFIG ?= pkg-config
# The distribution's own interpreter, because that is where its pytest package lives.
PYTHON ?= /usr/bin/python3
CFLAGS ?= -O2 -g
JOBS ?= $(shell nproc)
MAKEFLAGS += --no-print-directory

# A cross-build takes the target's libraries from SYSROOT.
ifdef SYSROOT
TARGET_ROOT := $(abspath $(SYSROOT))
TARGET_LIBDIRS := $(addprefix $(TARGET_ROOT)/usr/,lib/$(shell $(CC) -print-multiarch) lib64 lib share)
override CC := $(filter-out --sysroot=%,$(CC)) --sysroot=$(TARGET_ROOT)
override PKG_CONFIG := env PKG_CONFIG_SYSROOT_DIR=$(TARGET_ROOT) \
	PKG_CONFIG_LIBDIR=$(subst $() ,:,$(TARGET_LIBDIRS:=/pkgconfig)) $(PKG_CONFIG)
endif

ifeq ($(WITH_FLEET),1)
FLEET_LIBRARIES := libnats>=3.4 hogweed libzstd
LEFT_OUT := user/daemon/fleet/absent.c user/config/fleet_absent.c
else ifeq ($(WITH_FLEET),0)
LEFT_OUT := $(filter-out %/absent.c %/records.c,$(wildcard user/daemon/fleet/*.c)) \
	$(wildcard user/fleet/*.c) user/config/fleet.c tests/unit/test_fleet.c tests/fuzz/fuzz_fleet.c
override UNIT_TESTS := $(patsubst %.c,$(BUILD)/%,$(filter-out $(LEFT_OUT),$(wildcard tests/unit/test_*.c)))
export PYTEST_ADDOPTS += --ignore-glob=tests/system/test_fleet*.py
else
$(error WITH_FLEET is 0 or 1, not '$(WITH_FLEET)')
endif

# What each program links, by pkg-config's names. docs/building.md says what each is for.
COMMON_LIBRARIES := jansson>=2.14 libidn2>=2.0
KERNEL_LIBRARIES := libxdp>=1.3 libbpf>=1.1 libmnl nettle>=3.4
bloomgate_LIBRARIES := $(COMMON_LIBRARIES) nettle>=3.4
bloomgate-fetch_LIBRARIES := $(COMMON_LIBRARIES) zlib liblzma libzstd
bloomgate-replay_LIBRARIES := $(COMMON_LIBRARIES) $(KERNEL_LIBRARIES) libpcap>=1.9
bloomgated_LIBRARIES := $(COMMON_LIBRARIES) $(KERNEL_LIBRARIES) libevent_extra>=2.1 \
	libevent_core>=2.1 sqlite3>=3.35 libpsl>=0.13 libcap>=2.31 $(FLEET_LIBRARIES)
LINKED_LIBRARIES := $(sort $(foreach program,bloomgate bloomgate-fetch bloomgate-replay bloomgated, \
	$($(program)_LIBRARIES)))
# The feed reader loads the first two only when it needs them, and the last is all in its header.
LIBRARIES := $(LINKED_LIBRARIES) libcurl>=7.63 libzip>=1.0 libxxhash>=0.8

# check-dependencies is what reports a missing library.
pkg_config = $(shell $(PKG_CONFIG) $(1) '$(subst >=, >= ,$(2))' 2>/dev/null)
# musl gives a thread 128 KiB of stack unless the program asks for more. libunistring has no
# pkg-config file.
link_flags = -pthread -Wl,--as-needed,-z,relro,-z,now,-z,stack-size=8388608 \
	$(call pkg_config,--libs,$(1)) -lunistring -lm
LIBS := $(call link_flags,$(LINKED_LIBRARIES))

WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wmissing-prototypes -Wno-missing-field-initializers \
	$(if $(WERROR),-Werror)
# A plain char is signed in the BPF programs, and so it is in all that shares their code.
HOST_FLAGS := -std=gnu11 -D_GNU_SOURCE -DBG_VERSION='"$(VERSION)"' -Iinclude -Iuser -I$(BUILD) \
	$(call pkg_config,--cflags,$(LIBRARIES)) -fno-strict-aliasing -fsigned-char -pthread $(WARNINGS)
HARDEN := -fPIC -fvisibility=hidden -fstack-protector-strong -D_FORTIFY_SOURCE=2
# The BPF programs read the kernel's and libbpf's headers from wherever the target's compiler does.
TARGET_INCLUDES := $(shell LC_ALL=C $(CC) $(CPPFLAGS) $(call pkg_config,--cflags,libbpf) -E -v -x c \
	/dev/null 2>&1 | sed -n '/<...> search starts/,/End of search/s/^ //p')
BPF_FLAGS := -target bpf -mcpu=v3 -O2 -g -std=gnu11 -fno-strict-aliasing -Iinclude -Ibpf \
	-nostdlibinc $(addprefix -idirafter ,$(TARGET_INCLUDES)) -Wall $(if $(WERROR),-Werror)
SANITIZE := -O1 -g -fsanitize=address,undefined -fno-sanitize-recover=all

sources = $(filter-out $(LEFT_OUT),$(sort $(shell find $(1) -name '*.c' 2>/dev/null)))
objects = $(patsubst %.c,$(BUILD)/$(1)/%.o,$(2))

MAINS := $(wildcard user/*/main.c)
# From an archive, the linker would leave out http/peer_name.c, which only libevent calls.
DAEMON_SOURCES := $(call sources,user/daemon user/http)
CLI_SOURCES := $(call sources,user/cli)
CORE_SOURCES := $(filter-out $(MAINS) $(DAEMON_SOURCES) $(CLI_SOURCES),$(call sources,user))
SKELETONS := $(patsubst bpf/%.bpf.c,$(BUILD)/%.skel.h,$(wildcard bpf/*.bpf.c))
PROGRAMS := $(addprefix $(BUILD)/,bloomgated bloomgate bloomgate-fetch bloomgate-replay)

.PHONY: all check-dependencies run clean FORCE
.SECONDARY:
.DELETE_ON_ERROR:

all: $(PROGRAMS)

$(BUILD)/bloomgated: $(call objects,obj,$(DAEMON_SOURCES)) $(BUILD)/obj/core.a
$(BUILD)/bloomgate: $(call objects,obj,$(CLI_SOURCES)) $(BUILD)/obj/core.a
$(BUILD)/bloomgate-fetch: $(BUILD)/obj/user/fetch/main.o $(BUILD)/obj/core.a
$(BUILD)/bloomgate-replay: $(BUILD)/obj/user/replay/main.o $(BUILD)/obj/core.a
$(PROGRAMS):
	$(CC) $(CFLAGS) $(LDFLAGS) -o $@ $^ $(call link_flags,$($(@F)_LIBRARIES))

# ALSO_NEEDED is for install-packages.sh, so that one message names everything.
check-dependencies:
	@CC='$(CC) $(CPPFLAGS)' PKG_CONFIG='$(PKG_CONFIG)' PYTHON='$(PYTHON)' scripts/check-dependencies.sh \
		$(firstword $(CC)) $(firstword $(CLANG)) $(BPFTOOL) $(lastword $(PKG_CONFIG)) \
		$(patsubst %,'library:%',$(LIBRARIES)) header:unistr.h header:linux/bpf.h header:sys/queue.h \
		$(ALSO_NEEDED)

# The filter library needs none of that.
$(call objects,obj,$(filter-out user/filter/%,$(call sources,user))) \
	$(patsubst %.bpf.c,$(BUILD)/bpf/%.o,$(wildcard bpf/*.bpf.c)): | check-dependencies

# It changes only when WITH_FLEET does, and then everything is linked again.
$(BUILD)/with-fleet: FORCE
	@mkdir -p $(@D)
	@grep -qsx $(WITH_FLEET) $@ || echo $(WITH_FLEET) >$@

$(BUILD)/obj/core.a: $(call objects,obj,$(CORE_SOURCES))
$(BUILD)/asan/core.a: $(call objects,asan,$(CORE_SOURCES))
$(BUILD)/obj/core.a $(BUILD)/asan/core.a: $(BUILD)/with-fleet
$(BUILD)/%.a:
	@rm -f $@
	@$(AR) qcs $@ $(filter %.o,$^)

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
