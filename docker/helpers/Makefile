# These run on any root, so none of them needs its C library.
OUT ?= .
CFLAGS = -O2 -Wall -Wextra -Werror -s

all: $(OUT)/become $(OUT)/gocache $(OUT)/record $(OUT)/ctest.so

$(OUT)/%: %.c
	$(CC) $(CFLAGS) -static $< -o $@

# Its few symbols have no version, so any glibc or musl supplies them.
$(OUT)/ctest.so: ctest.c
	$(CC) $(CFLAGS) -shared -fPIC -nostdlib -fno-stack-protector $< -o $@
