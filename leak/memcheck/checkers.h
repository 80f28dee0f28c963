// checkers.h: the command line and the environment that make the checkers write to a folder.
#pragma once

#include "leak/memcheck/memcheck.h"

// Valgrind writes PID.xml into `folder`. Appends all that comes before the command.
SD_MUST_USE sd_status sd_valgrind_command(const char *const *argv,
                                          const sd_memcheck_options *options, const char *folder,
                                          sd_strings *out, sd_error *err);

// The sanitizers write sanitizer.PID into `folder`. The user's own options stay in force.
void sd_checker_environment(const char *const *argv, const char *folder, sd_strings *out,
                            sd_report *report);
