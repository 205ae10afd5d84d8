# make [CC=clang] [SWITCHES='-DREDOUBT_SWEEP=1 -DREDOUBT_CANARIES=0'] [LIBRARY=path]
CFLAGS ?= -O2
LIBRARY ?= libredoubt.so

# -fno-builtin: the compiler must not turn the allocator's code into calls to the allocator.
# -fexceptions: std::bad_alloc passes through operator new.
REQUIRED := -std=c11 -Wall -Wextra -fPIC -fvisibility=hidden -fno-builtin -fno-plt -fexceptions \
	-fno-strict-aliasing -U_FORTIFY_SOURCE -pthread
# initfirst: the fork handlers that are registered first take their locks last.
LINKING := -shared -Wl,-soname,libredoubt.so \
	-Wl,-z,relro,-z,now,-z,nodelete,-z,noexecstack,-z,initfirst

$(LIBRARY): $(wildcard src/*.c src/*.h include/*.h) Makefile
	$(CC) $(CFLAGS) $(REQUIRED) $(CPPFLAGS) $(SWITCHES) $(sort $(wildcard src/*.c)) \
		$(LINKING) $(LDFLAGS) -ldl -o $@
