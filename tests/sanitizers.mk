# The daemon under a sanitizer. A report in its log fails the test that caused it.
# ThreadSanitizer cannot model the fences that order the kernel's reads, and gcc warns of each.
THREAD_SANITIZE := -O1 -g -fsanitize=thread -Wno-tsan

$(BUILD)/tsan/%.o: %.c
	@mkdir -p $(@D)
	$(CC) $(HOST_FLAGS) $(THREAD_SANITIZE) -MMD -MP -c -o $@ $<

$(BUILD)/tsan/user/kernel/object.o: $(SKELETONS)
$(BUILD)/tsan/core.a: $(call objects,tsan,$(CORE_SOURCES)) $(BUILD)/with-fleet

$(BUILD)/bloomgated-asan: $(call objects,asan,$(DAEMON_SOURCES)) $(BUILD)/asan/core.a
	$(CC) $(SANITIZE) -static-libasan -static-libubsan -o $@ $^ $(LIBS)

$(BUILD)/bloomgated-tsan: $(call objects,tsan,$(DAEMON_SOURCES) tests/tsan_mremap.c) \
		$(BUILD)/tsan/core.a
	$(CC) $(THREAD_SANITIZE) -Wl,--defsym=mremap=bg_copying_mremap -o $@ $^ $(LIBS)

.PHONY: test-asan test-tsan

# Tests of the daemon's own size would measure the sanitizer's.
test-asan: all $(BUILD)/bloomgated-asan
	BLOOMGATE_DAEMON=bloomgated-asan $(PYTEST) tests/system -k 'not failed_allocations and not stay_flat'

test-tsan: all $(BUILD)/bloomgated-tsan
	TSAN_OPTIONS=suppressions=$(CURDIR)/tests/tsan.supp BLOOMGATE_DAEMON=bloomgated-tsan \
		$(PYTEST) tests/system/test_concurrency.py tests/system/test_attach.py -k "concurrency or at_once"
