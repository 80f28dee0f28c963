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

// Zero accepts nothing.
typedef struct sd_leak_rules {
  double allowed[SD_GROWTH_KINDS]; // for each trial, in the unit of the finding
  sd_strings suppressed;           // patterns for the name of a function or library
} sd_leak_rules;
void sd_leak_rules_free(sd_leak_rules *rules);

// Reads "heap=4k" or "fd=0.5".
SD_MUST_USE sd_status sd_leak_rules_allow(sd_leak_rules *rules, const char *text, sd_error *err);
// Reads a file with a pattern on each line, and comments that start with #.
SD_MUST_USE sd_status sd_leak_rules_load(sd_leak_rules *rules, const char *path, sd_error *err);
// The first pattern that matches a frame of the stack, or NULL.
const char *sd_leak_rules_match(const sd_leak_rules *rules, const sd_stack *stack);
