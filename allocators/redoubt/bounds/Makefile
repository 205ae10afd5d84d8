# make [LLVM_CONFIG=llvm-config-19] [SWITCHES='-DREDOUBT_QUARANTINE=0']
# The plugin loads only into the clang of the LLVM that it was built against.
LLVM_CONFIG ?= llvm-config-19
RUNTIME := bounds/check.c bounds/directory.c

all: libredoubt-bounds.so pass.so

libredoubt-bounds.so: $(wildcard *.c ../src/* ../include/*) layout.h Makefile
	$(MAKE) -C .. --always-make LIBRARY=bounds/$@ SWITCHES='-DREDOUBT_BOUNDS=1 $(SWITCHES)' \
		LDFLAGS='$(RUNTIME) -Wl,-soname,$@ $(LDFLAGS)'

# clang supplies LLVM's symbols when it loads the plugin.
pass.so: pass.cc $(wildcard *.h) Makefile
	$(CXX) -isystem "$$($(LLVM_CONFIG) --includedir)" $$($(LLVM_CONFIG) --cxxflags) -DNDEBUG \
		-Wall -Wextra -fPIC -shared pass.cc -o $@

.PHONY: all
