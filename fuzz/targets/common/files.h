// files.h: compiling and loading kernels, and counting what a folder holds.
#pragma once

#include "base/bytes.h"
#include "runtime/kernel/load.h"

#define COMPILE_LIBRARY "cc -shared -fPIC -nostdlib -s -Wl,-z,noseparate-code kernel.c -o out"

// Appends the file "out" that the shell `command` makes from `source`, which is in "kernel.c".
// Without a compiler the target cannot run.
void compile_kernel(const char *source, const char *command, sd_buffer *out);

// Loads `content` from a file that is gone on return. The same `file` number gives the same path.
SD_MUST_USE sd_status load_content(size_t file, sd_bytes content, DLDevice on, mrt_module **out,
                                   sd_error *err);

size_t count_entries(const char *folder);
size_t count_descriptors_of(pid_t pid);
