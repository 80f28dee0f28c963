// fault.h: one error as Valgrind or a sanitizer reported it, and its way into a finding.
#pragma once

#include "report/report.h"

typedef enum sd_fault_class {
  SD_FAULT_USE_AFTER_FREE,
  SD_FAULT_DOUBLE_FREE,
  SD_FAULT_BAD_FREE,
  SD_FAULT_BAD_ACCESS,
  SD_FAULT_UNINITIALISED,
  SD_FAULT_UNDEFINED,
  SD_FAULT_LOST,
  SD_FAULT_RACE,
  SD_FAULT_LOCK_ORDER,
  SD_FAULT_THREAD_MISUSE,
  SD_FAULT_CRASH,
  SD_FAULT_TIMEOUT,
} sd_fault_class;

// The titles of the stacks that have a meaning of their own.
#define SD_TITLE_FREED "freed here"
#define SD_TITLE_ALLOCATED "allocated here"

// Owns what it points to. The first stack is where the fault happened.
typedef struct sd_fault {
  sd_fault_class class;
  bool doubtful; // reported as a warning
  pid_t pid;
  char *program;
  sd_strings facts; // in the checker's words, the headline first
  SD_LIST(sd_stack) stacks;
  int64_t lost_bytes, lost_blocks;
} sd_fault;

// Leaves an empty fault.
void sd_fault_free(sd_fault *fault);

// Starts a stack. `caption` is what the checker wrote above it, or NULL.
sd_stack *sd_fault_add_stack(sd_fault *fault, const char *caption);

// Adds the fault to the finding of the same cause, or makes that finding.
void sd_fault_report(const sd_fault *fault, sd_report *report);
