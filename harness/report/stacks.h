// stacks.h: a finding's stacks, arranged for reading.
#pragma once

#include "report/finding.h"

// Threads with the same title and frames, as the idle workers of a pool are.
typedef struct sd_stack_group {
  const sd_stack *stack; // the first of them; borrowed
  size_t count;
} sd_stack_group;

typedef struct sd_stack_groups {
  SD_LIST(sd_stack_group) groups; // the culprit's come first
  size_t left_out;                // stacks in none of them
} sd_stack_groups;

sd_stack_groups sd_group_stacks(const sd_finding *finding, size_t groups_max);
void sd_stack_groups_free(sd_stack_groups *groups);
#define SD_AUTO_STACK_GROUPS SD_CLEANUP(sd_stack_groups_free) sd_stack_groups

// "pid 12, thread 13: waits for a mutex". The caller frees it.
char *sd_describe_stack_group(const sd_stack_group *group);

// How many frames from `first` on may fold into one line: a run of library frames, or the repeats
// of a recursive call. 0 if the frame at `first` is to be shown.
size_t sd_foldable_frames(const sd_stack *stack, size_t first);
// "12 frames in libpython3.11.so.1.0". The caller frees it.
char *sd_describe_fold(const sd_stack *stack, size_t first, size_t count);
