// python.h: the shim's dealings with a CPython that was loaded with the program. It calls nothing
// that allocates or needs the GIL, and each thread reads only its own frames.
#pragma once

#include "leak/shim/shim.h"
#include "process/python/frames.h"

enum { SHIM_CODE_GENERATIONS = 4096 };

typedef struct shim_python_state {
  bool is_readable;
  bool has_own_module; // false if it is linked into a program, whose frames are then worth keeping
  sd_py py;
  uintptr_t evaluator, evaluator_size; // _PyEval_EvalFrameDefault
  void *(*thread_state)(void);
  int (*is_finalizing)(void);
  // One goes up whenever a code object is freed, since another may then take its address.
  _Atomic uint32_t code_generations[SHIM_CODE_GENERATIONS];
} shim_python_state;

// The calling thread's frames.
typedef struct shim_python_frames {
  const sd_py *py;
  uint64_t thread_state, top;
  uint64_t hash; // of the code and instruction of each
} shim_python_frames;

// The same, read in a way that survives any contents.
typedef struct shim_checked_python {
  shim_python_frames frames;
  sd_py py;
  uintptr_t readable_pages[16];
} shim_checked_python;

struct shim_walk;

#pragma GCC visibility push(hidden)

// python.c
extern shim_python_state shim_python;
void shim_python_attach(bool counts_memory);
// Call it outside SHIM_ENTER, before memory is given back: a Python that is ending frees the frames
// of its daemon threads, which may be reading them.
void shim_python_before_release(void);

// python_objects.c
void shim_python_count_objects(void);
// For once Python runs code.
void shim_python_check_allocator(void);

// python_stacks.c, all for inside SHIM_ENTER.
// The site of a heap block or a small object.
uint32_t shim_python_heap_site(sd_resource resource, shim_caller caller);
// False if the thread has no frames.
bool shim_python_check_frames(shim_checked_python *out);
// Writes the native frames that lie inside Python's, SD_STACK_DEPTH at most, and returns how many.
uint32_t shim_python_unwind(const shim_python_frames *frames, struct shim_walk *walk,
                            sd_resource resource, uint32_t *inner, uint32_t *callers);

#pragma GCC visibility pop

static inline _Atomic uint32_t *shim_code_generation(uint64_t code) {
  return &shim_python.code_generations[code / SD_MALLOC_ALIGNMENT % SHIM_CODE_GENERATIONS];
}
