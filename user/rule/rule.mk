# A span that is written as two words and read as one vector stalls the processor on every line.
$(BUILD)/obj/user/rule/%.o $(BUILD)/obj/user/store/segment%.o: HOST_FLAGS += -fno-tree-slp-vectorize
