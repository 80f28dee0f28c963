// folding.h: a stack as rows to read. The user's frames stand out; libraries and recursion fold.
#pragma once

#include "process/stack.h"

typedef struct sd_stack_row {
  const sd_frame *frames; // borrowed
  size_t count;
  char *fold; // "12 frames in torch"; NULL for a single frame
} sd_stack_row;
typedef SD_LIST(sd_stack_row) sd_stack_rows;

// The rows cover every frame. Native frames past the first `native_max` that are worth a row fold
// too, so that they never push Python's out.
sd_stack_rows sd_fold_stack(const sd_stack *stack, size_t native_max);
void sd_stack_rows_free(sd_stack_rows *rows);
#define SD_AUTO_STACK_ROWS SD_CLEANUP(sd_stack_rows_free) sd_stack_rows
