// backtrace.h: prints the calling thread's stack. Private to this folder.
#pragma once

#include <stdio.h>

// Writes one indented line per frame, leaving out those inside `caller`, a return address. With
// libdw installed they have function names and lines; without it, files and offsets for addr2line.
// Call from one thread at a time.
void mrt_backtrace_print(FILE *out, const void *caller);
