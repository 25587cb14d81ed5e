# The programs linked with musl, and without fleets, on this machine's kernel.
MUSL_BUILD := $(BUILD)/musl
# The feed reader loads libraries as nobody, who may not see into the cache. So they are mounted here.
# Some tests hide /run and /var/lib.
MUSL_LIBDIR := /var/cache/bloomgate-musl
MUSL_PACKET_TESTS = $(call packet_tests_in,$(MUSL_BUILD))
MUSL_SYSTEM_TESTS := tests/machines/test_names.py tests/machines/test_without_fleets.py \
	$(patsubst %,tests/system/test_%.py,attach lists feeds replay sets stored_state)

.PHONY: musl-programs
musl-programs:
	@WITH_FLEET=0 scripts/install-packages.sh build run test machines
	root=$$(tests/machines/musl-root.sh) && $(MAKE) -s -j$(JOBS) BUILD=$(MUSL_BUILD) WITH_FLEET=0 \
		SYSROOT="$$root" CC="musl-gcc -isystem $$root/usr/include -Wl,-rpath,$(MUSL_LIBDIR)" \
		all $(MUSL_PACKET_TESTS)

# That libcurl has no TLS.
test-machine/musl: musl-programs
	@mkdir -p $(MUSL_LIBDIR)
	BLOOMGATE_MACHINE=musl BLOOMGATE_BUILD=$(MUSL_BUILD) LIBXDP_OBJECT_PATH=$(MUSL_LIBDIR)/bpf \
		unshare --mount sh -ec \
		'mount --bind "$$0/usr/lib" $(MUSL_LIBDIR); $(CMOCKA) $(MUSL_PACKET_TESTS); \
		$(PYTHON) -B -m pytest -p no:cacheprovider -rs -k "not https" $(MUSL_SYSTEM_TESTS)' \
		"$$(tests/machines/musl-root.sh)"
