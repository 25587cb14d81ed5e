# libbloomgate. The gates belong to the daemon, and stay out of it.
LIBDIR ?= $(PREFIX)/lib
INCLUDEDIR ?= $(PREFIX)/include
LIBRARY_SOURCES := $(filter-out user/filter/gate.c,$(call sources,user/filter))
LIBRARY_SONAME := libbloomgate.so.0
LIBRARY := $(addprefix $(BUILD)/,libbloomgate.a $(LIBRARY_SONAME) libbloomgate.so bloomgate.pc)

# Prints the pkg-config file for a header directory and a library directory.
pkg_config_file = sed -e 's|@INCLUDEDIR@|$(1)|' -e 's|@LIBDIR@|$(2)|' -e 's|@VERSION@|$(VERSION)|' \
	user/filter/bloomgate.pc.in

.PHONY: library install-library
all library: $(LIBRARY)

$(BUILD)/libbloomgate.a $(BUILD)/$(LIBRARY_SONAME): $(call objects,obj,$(LIBRARY_SOURCES))
$(BUILD)/$(LIBRARY_SONAME):
	$(CC) $(CFLAGS) $(LDFLAGS) -shared -Wl,-soname,$(@F),-z,defs,-z,relro,-z,now -o $@ $^ -lm

$(BUILD)/libbloomgate.so: $(BUILD)/$(LIBRARY_SONAME)
	ln -sf $(<F) $@

# This one points into the checkout, so that the library can be used before it is installed.
$(BUILD)/bloomgate.pc: user/filter/bloomgate.pc.in Makefile
	@mkdir -p $(@D)
	$(call pkg_config_file,$(abspath include),$(abspath $(BUILD))) >$@

install-library: $(LIBRARY)
	install -D -m 644 -t "$(DESTDIR)$(INCLUDEDIR)/bloomgate" include/bloomgate/filter.h
	install -D -m 644 -t "$(DESTDIR)$(LIBDIR)" $(BUILD)/libbloomgate.a $(BUILD)/$(LIBRARY_SONAME)
	ln -sf $(LIBRARY_SONAME) "$(DESTDIR)$(LIBDIR)/libbloomgate.so"
	$(call pkg_config_file,$(INCLUDEDIR),$(LIBDIR)) | \
		install -D -m 644 /dev/stdin "$(DESTDIR)$(LIBDIR)/pkgconfig/bloomgate.pc"
