// diagnostic.h: one error as Valgrind or a sanitizer reported it, and its way into a finding.
#pragma once

#include "report/report.h"

typedef enum sd_diagnostic_class {
  SD_DIAGNOSTIC_USE_AFTER_FREE,
  SD_DIAGNOSTIC_DOUBLE_FREE,
  SD_DIAGNOSTIC_BAD_FREE,
  SD_DIAGNOSTIC_BAD_ACCESS,
  SD_DIAGNOSTIC_UNINITIALISED,
  SD_DIAGNOSTIC_UNDEFINED,
  SD_DIAGNOSTIC_LOST,
  SD_DIAGNOSTIC_RACE,
  SD_DIAGNOSTIC_LOCK_ORDER,
  SD_DIAGNOSTIC_THREAD_MISUSE,
  SD_DIAGNOSTIC_CRASH,
  SD_DIAGNOSTIC_TIMEOUT,
  SD_DIAGNOSTIC_OTHER, // known only by the checker's own words
} sd_diagnostic_class;

// The titles of the stacks that have a meaning of their own.
#define SD_TITLE_FREED "freed here"
#define SD_TITLE_ALLOCATED "allocated here"

// Owns what it points to. The first stack is where the error happened.
typedef struct sd_diagnostic {
  sd_diagnostic_class class;
  const char *checkers_kind; // borrowed; Valgrind's name for it
  bool doubtful;             // reported as a warning
  pid_t pid;
  char *program;
  sd_strings facts; // in the checker's words, the headline first
  SD_LIST(sd_stack) stacks;
  int64_t lost_bytes, lost_blocks;
} sd_diagnostic;

// Leaves an empty diagnostic.
void sd_diagnostic_free(sd_diagnostic *diagnostic);

// Starts a stack. `caption` is what the checker wrote above it, or NULL.
sd_stack *sd_diagnostic_add_stack(sd_diagnostic *diagnostic, const char *caption);

// Adds it to the finding of the same cause, or makes that finding.
void sd_diagnostic_report(const sd_diagnostic *diagnostic, sd_report *report);

// Adds a line to a list of a report's, unless it is there already or the list is long.
void sd_say_once(sd_strings *lines, const char *format, ...) SD_PRINTF(2, 3);
