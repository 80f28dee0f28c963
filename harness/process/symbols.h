// symbols.h: from addresses to frames, through libdw. Use each sd_symbols from one thread.
#pragma once

#include <elfutils/libdwfl.h>

#include "process/stack.h"

typedef struct sd_symbols sd_symbols;

// `maps` is the text of /proc/PID/maps, borrowed for this call. The process may be gone, as long as
// its files are not. Never NULL: what cannot be read resolves to less.
sd_symbols *sd_symbols_open(sd_bytes maps);
void sd_symbols_free(sd_symbols *symbols);
SD_DEFINE_AUTO(sd_symbols, sd_symbols_free)

// From now on, frames of the C library and its like get a name but no line. Unpacking their debug
// information takes longer than all the rest of a stack.
void sd_symbols_skip_system_lines(sd_symbols *symbols);

// Borrowed, for unwinding.
Dwfl *sd_symbols_dwfl(sd_symbols *symbols);

// Appends the frame at `address`, after those that are inlined into it. A return address is looked
// up as the call before it.
void sd_symbols_resolve(sd_symbols *symbols, uint64_t address, bool is_return_address,
                        sd_stack *stack);

// A name as it was written: C++ decoded, and without the suffix of a compiler's copy, such as
// .constprop.0. The caller frees it.
char *sd_demangle(const char *name);
