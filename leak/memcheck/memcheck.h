// memcheck.h: runs a process tree under Valgrind, or under the sanitizers that it was built with.
#pragma once

#include "base/options.h"
#include "report/report.h"

typedef enum sd_checker {
  SD_CHECKER_AUTO, // the sanitizers for a program that was built with them, and else Memcheck
  SD_CHECKER_MEMCHECK,
  SD_CHECKER_HELGRIND,
  SD_CHECKER_SANITIZER,
} sd_checker;

// Each list ends with NULL, or is NULL.
typedef struct sd_memcheck_options {
  sd_checker checker;
  const char *const *suppressions;     // files in Valgrind's format
  const char *const *skipped;          // patterns for programs that run unchecked
  const char *const *valgrind_options; // passed on as they are
  double timeout_s;                    // INFINITY for none
  const sd_arguments *arguments;       // as in sd_watch_options
} sd_memcheck_options;

// Blocks until the command ends, and then ends what is left of its tree. SD_ABSENT without
// Valgrind.
SD_MUST_USE sd_status sd_memcheck_run(const char *const *argv, const sd_memcheck_options *options,
                                      sd_report *report, sd_error *err);

// Reads a saved file: Valgrind's XML, or any log with sanitizer reports in it.
SD_MUST_USE sd_status sd_memcheck_read(const char *path, sd_report *report, sd_error *err);
