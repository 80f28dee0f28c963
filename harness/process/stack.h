// stack.h: call stacks as plain data. A stack owns its frames, and they own their strings.
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/json.h"

// Any string may be NULL, and `line` 0, when it is not known.
typedef struct sd_frame {
  char *function; // demangled
  char *file;
  int line;
  char *module;    // the executable or library
  uint64_t offset; // of the instruction in the module
  bool inlined;    // into the next frame
  bool python;
} sd_frame;

typedef struct sd_stack {
  pid_t pid, tid;           // 0 when not known
  char *title;              // what the stack shows: "freed here", "waits for a mutex"
  SD_LIST(sd_frame) frames; // innermost first
} sd_stack;

// Appends a copy of `frame`.
void sd_stack_add_frame(sd_stack *stack, const sd_frame *frame);
sd_stack sd_stack_copy(const sd_stack *stack);
void sd_stack_free(sd_stack *stack);
#define SD_AUTO_STACK SD_CLEANUP(sd_stack_free) sd_stack

// False for the C and C++ libraries, the Python interpreter and its standard library, and checkers.
bool sd_frame_is_own_code(const sd_frame *frame);
// The innermost frame of the program's own code, else the innermost one, else NULL.
const sd_frame *sd_stack_own_frame(const sd_stack *stack);
// "function (file.c:12)", or as much of that as is known. The caller frees it.
char *sd_frame_describe(const sd_frame *frame);

json_t *sd_stack_to_json(const sd_stack *stack);
// Leaves out whatever has the wrong type.
sd_stack sd_stack_from_json(const json_t *json);
