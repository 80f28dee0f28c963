// tool.h: a command of the shakedown program. Each is one file in commands/.
#pragma once

#include "base/program.h"
#include "base/spawn.h"
#include "ci/gate/check_form.h"
#include "report/report.h"

typedef struct sd_tool {
  sd_command command;
  // Fills in the report, whose verdict becomes the exit code. A failure means that it could not do
  // its work: SD_INVALID, SD_NOT_FOUND and SD_LIMIT are bad usage or input (exit 2, no report), and
  // any other makes the report inconclusive.
  sd_status (*run)(const sd_arguments *arguments, sd_report *report, sd_error *err);
  // Whether to leave the report off the terminal, as for a listing. NULL means never.
  bool (*is_quiet)(const sd_arguments *arguments);
  // Refuses what the option table cannot, before `run`, and before a gate starts any check. It must
  // not depend on the current folder. May be NULL.
  sd_status (*check_usage)(const sd_arguments *arguments, sd_error *err);
  sd_check_form check; // zero unless the gate may run it
} sd_tool;

extern sd_program sd_shakedown;

// Appends every value of a repeatable option.
static inline void sd_option_all(const sd_arguments *arguments, const char *name, sd_strings *out) {
  for (size_t i = 0; sd_option_nth(arguments, name, i); i++)
    sd_strings_add(out, "%s", sd_option_nth(arguments, name, i));
}

// The value of --jobs, or without it the number of CPUs that we may use.
static inline size_t sd_option_jobs(const sd_arguments *arguments) {
  if (sd_option_given(arguments, "jobs")) return (size_t)sd_option_integer(arguments, "jobs");
  return (size_t)sd_processor_count();
}

// For `is_quiet`.
static inline bool sd_always(const sd_arguments *arguments) { return true; }
static inline bool sd_only_lists(const sd_arguments *arguments) {
  return sd_option_given(arguments, "list");
}

#define SD_REGISTER_TOOL(tool)                                                                     \
  __attribute__((constructor)) static void register_##tool(void) {                                 \
    sd_program_add(&sd_shakedown, &(tool).command);                                                \
  }
