// name.h: what to call a process in a report.
#pragma once

#include "base/memory.h"

// The script's base name, or the module, that a Python command line runs; else NULL. Borrowed.
const char *sd_python_program(const sd_strings *command);
// "tuner", or "python3 tune.py". No other argument is shown, since one may be a secret.
// `kernel_name` is the one in /proc/PID/stat. The caller frees the result.
char *sd_name_process(const sd_strings *command, const char *kernel_name);
