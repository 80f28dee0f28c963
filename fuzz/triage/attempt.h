// attempt.h: running one input once, in a process of its own.
#pragma once

#include "fuzz/engine/process.h"

// What an input is run on. Borrowed.
typedef struct sd_run_setup {
  const sd_subject *subject;
  sd_engine_id engine;
  const sd_conditions *conditions;
} sd_run_setup;

typedef enum sd_attempt_outcome {
  SD_PASSED,
  SD_CRASHED,
  SD_OVER_MEMORY,
  SD_OVER_TIME
} sd_attempt_outcome;

typedef struct sd_attempt {
  sd_attempt_outcome outcome;
  int wait_status;
  double startup_s; // until a script came to the input; 0 for any other program
  sd_buffer output;
} sd_attempt;

void sd_attempt_free(sd_attempt *attempt);
#define SD_AUTO_ATTEMPT SD_CLEANUP(sd_attempt_free) sd_attempt

// Appends the command that runs the file.
void sd_attempt_command(const sd_run_setup *setup, const char *path, sd_strings *argv);

// Blocks for about `patience_s` at most, after a script's start-up. *out must be zero. A failure
// means that the input could not be tried: SD_INTERRUPTED, or SD_ABSENT when the target says that
// it cannot run here.
SD_MUST_USE sd_status sd_attempt_run(const sd_run_setup *setup, const char *path,
                                     sd_fuzz_purpose purpose, double patience_s, sd_attempt *out,
                                     sd_error *err);

// Tries a seed of an installed target, only to learn whether it says that it cannot run here.
SD_MUST_USE sd_status sd_check_can_run(const sd_run_setup *setup, sd_error *err);

// Equal for attempts on one program, with SD_PURPOSE_COMPARE, that failed in one way at one place.
// Looking up names takes ten times as long as the run, so duplicates are told apart by this.
uint64_t sd_attempt_signature(const sd_attempt *attempt);

// The rest of the first line at or after *cursor that has `mark` in it, which the caller frees, or
// NULL. Moves the cursor past it.
char *sd_marked_line(const char **cursor, const char *mark);
