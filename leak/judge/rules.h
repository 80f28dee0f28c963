// rules.h: the growth that a user accepts.
#pragma once

#include "process/stack.h"

typedef enum sd_growth_kind {
  SD_GROWTH_HEAP,
  SD_GROWTH_MAPPING,
  SD_GROWTH_FD,
  SD_GROWTH_THREAD,
  SD_GROWTH_PROCESS,
  SD_GROWTH_FILE,
  SD_GROWTH_DEVICE,
  SD_GROWTH_KINDS,
} sd_growth_kind;
// "heap-growth" and so on.
const char *sd_growth_kind_name(sd_growth_kind kind);

enum { SD_MIN_GROWTH_DEFAULT = 8192 };

// Zero is the defaults of `leak`.
typedef struct sd_leak_rules {
  double allowed[SD_GROWTH_KINDS]; // for each trial, in the unit of the finding
  sd_strings suppressed;           // patterns for the name of a function or library
  bool has_min_growth;
  double min_growth; // in bytes for each trial: a cause that keeps less memory is only a warning
  bool has_run_defaults; // of `run`: a min_growth of its own, and no errors without marks
} sd_leak_rules;
void sd_leak_rules_free(sd_leak_rules *rules);
// Adds the patterns of `more`, and lets the amounts that it sets take the place of those in
// `rules`.
void sd_leak_rules_add(sd_leak_rules *rules, const sd_leak_rules *more);

// Reads "heap=4k" or "fd=0.5".
SD_MUST_USE sd_status sd_leak_rules_allow(sd_leak_rules *rules, const char *text, sd_error *err);
// Reads "8k".
SD_MUST_USE sd_status sd_leak_rules_set_min_growth(sd_leak_rules *rules, const char *text,
                                                   sd_error *err);
// Reads a file with a pattern on each line, and comments that start with #.
SD_MUST_USE sd_status sd_leak_rules_load(sd_leak_rules *rules, const char *path, sd_error *err);
// The first pattern that matches a frame of the stack, or NULL.
const char *sd_leak_rules_match(const sd_leak_rules *rules, const sd_stack *stack);
