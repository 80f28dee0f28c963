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
  bool entry;         // Python's: the outermost frame of one call of the evaluator. Not saved.
  uint32_t line_hash; // Python's: of the line's text, which unlike its number survives edits above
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
// Own code that the user wrote: not an installed package, a launcher or generated code.
bool sd_frame_is_users(const sd_frame *frame);
// The innermost line that the user wrote, or NULL. In a worker of multiprocessing, the frames that
// it inherited from its parent do not count.
const sd_frame *sd_stack_user_frame(const sd_stack *stack);
// The frame to name in a sentence; NULL only for an empty stack. With Python frames: the user's,
// else a package's, else the standard library's. Without: the innermost of own code, else any.
const sd_frame *sd_stack_own_frame(const sd_stack *stack);
// "function (file.c:12)", or as much of that as is known. The caller frees it.
char *sd_frame_describe(const sd_frame *frame);

// What identifies a stack's place in the code, whatever the host, folder or version of Python.
typedef struct sd_place {
  uint64_t names;    // a hash of function names, and of the text of Python's lines
  uint64_t fallback; // if nothing has a name: of offsets, or of the standard library's function
  bool is_named;
} sd_place;
// Counts the innermost `depth` frames of own code; with Python frames, `depth` of the user's, and
// the innermost frame of any package that they called.
sd_place sd_stack_place(const sd_stack *stack, size_t depth);

// One thread's native and Python frames in the order of their calls, without the interpreter's own
// native frames between them. It reads the source files, for each line_hash.
sd_stack sd_stack_interleave(const sd_stack *native, const sd_stack *python);

json_t *sd_stack_to_json(const sd_stack *stack);
// Leaves out whatever has the wrong type.
sd_stack sd_stack_from_json(const json_t *json);
