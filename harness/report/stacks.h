// stacks.h: a finding's stacks, arranged for reading.
#pragma once

#include "report/finding.h"

bool sd_same_frame(const sd_frame *a, const sd_frame *b);

// Threads with the same title and frames, as the idle workers of a pool are.
typedef struct sd_stack_group {
  const sd_stack *stack; // the first of them; borrowed
  size_t count;
} sd_stack_group;

typedef struct sd_stack_groups {
  SD_LIST(sd_stack_group) groups; // the culprit's first, then those with a line of the user's
  size_t left_out;                // stacks in none of them
} sd_stack_groups;

sd_stack_groups sd_group_stacks(const sd_finding *finding, size_t groups_max);
void sd_stack_groups_free(sd_stack_groups *groups);
#define SD_AUTO_STACK_GROUPS SD_CLEANUP(sd_stack_groups_free) sd_stack_groups

// "tune.py:7, pid 12, thread 13: waits for a mutex": the user's line first. The caller frees it.
char *sd_describe_stack_group(const sd_stack_group *group);
