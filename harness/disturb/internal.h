// internal.h: what disturbance.c and story.c share.
#pragma once

#include "disturb/disturbance.h"

struct sd_disturbance {
  sd_disturb_plan plan;
  int memory_fd, library_fd;
  sd_disturb_memory *memory;
};

// A copy of a text in the shared memory, where it may have lost its NUL. The caller frees it.
#define SD_SHARED_TEXT(array) sd_format("%.*s", (int)sizeof(array) - 1, array)

// "python3 tune.py". The caller frees it.
char *sd_shared_process_name(const sd_shared_process *process);
