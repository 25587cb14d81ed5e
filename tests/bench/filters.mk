$(BUILD)/tests/bench/bench_filters: LIBS += -lbloom
