# The C core as a plain static library, with no Python:
#
#     make -C csrc -j BUILD=/some/folder      # then link libfastact.a with -pthread -lm

BUILD ?= ../build/c
CFLAGS ?= -O3
SOURCES ?= $(wildcard backends/*.c runtime/*.c)
OBJECTS := $(SOURCES:%.c=$(BUILD)/%.o)

$(BUILD)/libfastact.a: $(OBJECTS)
	$(AR) rcs $@ $^

$(BUILD)/%.o: %.c $(wildcard *.h */*.h)
	@mkdir -p $(@D)
	$(CC) -std=gnu11 -fPIC -fno-math-errno $(CFLAGS) -c $< -o $@
