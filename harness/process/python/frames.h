// frames.h: one thread's Python frames, in our own memory or another process's. With `read` set,
// any contents are safe. Without it, a thread may walk only its own frames, and use a frame's code
// only while that frame runs.
#pragma once

#include "process/python/layout.h"

typedef struct sd_py_frame {
  // The code object. 0 for what a traceback leaves out: the interpreter's own marker frames, and
  // frames that are still being built.
  uint64_t code;
  int32_t instruction; // in bytes from the start of the bytecode; -1 before the first
  bool entry;          // the outermost frame of one native call of _PyEval_EvalFrameDefault
} sd_py_frame;

// The innermost frame of a PyThreadState, or 0.
static inline uint64_t sd_py_top_frame(const sd_py *py, uint64_t thread_state) {
  const sd_py_layout *at = &py->layout;
  uint64_t top = sd_py_pointer(py, thread_state + at->thread_frame);
  bool has_cframe = at->minor == 11 || at->minor == 12;
  return top && has_cframe ? sd_py_pointer(py, top + at->cframe_frame) : top;
}

static inline uint64_t sd_py_bytecode(const sd_py *py, uint64_t frame, uint64_t code) {
  const sd_py_layout *at = &py->layout;
  if (!at->free_threaded) return code + at->code_bytecode;
  // A count, and then the address of each copy.
  uint64_t copies = sd_py_pointer(py, code + at->code_copies);
  uint64_t index = sd_py_load(py, frame + at->frame_copy_index, sizeof(int32_t));
  if (!copies || index >= sd_py_pointer(py, copies)) return 0;
  return sd_py_pointer(py, copies + (1 + index) * sizeof(uint64_t));
}

// Reads the frame at `frame`, which is not 0, and returns its caller, or 0 after the outermost.
// The caller bounds the walk: torn frames may form a ring.
static inline uint64_t sd_py_read_frame(const sd_py *py, uint64_t frame, sd_py_frame *out) {
  enum { OWNED_BY_GENERATOR = 1, FIRST_MARKER_OWNER = 3, REFERENCE_TAGS = 3, CODE_UNIT = 2 };
  const sd_py_layout *at = &py->layout;
  uint64_t previous = sd_py_pointer(py, frame + at->frame_previous);
  bool is_object = at->minor <= 10;
  uint64_t owner = is_object ? 0 : sd_py_load(py, frame + at->frame_owner, 1);
  bool is_marker = owner >= FIRST_MARKER_OWNER;
  *out = (sd_py_frame){.entry = is_object || is_marker ||
                                (at->minor == 11 && sd_py_load(py, frame + at->frame_is_entry, 1))};
  if (is_marker) return previous;

  uint64_t code = sd_py_pointer(py, frame + at->frame_code) & ~(uint64_t)REFERENCE_TAGS;
  if (!code || sd_py_pointer(py, code + at->object_type) != py->code_type) return previous;
  int64_t offset = 0;
  if (is_object) {
    offset = (int32_t)sd_py_load(py, frame + at->frame_instruction, sizeof(int32_t));
    if (at->minor == 10) offset *= CODE_UNIT;
  } else {
    offset = (int64_t)(sd_py_pointer(py, frame + at->frame_instruction) -
                       sd_py_bytecode(py, frame, code));
    int64_t built_at = (int32_t)sd_py_load(py, code + at->code_first_traceable, sizeof(int32_t));
    if (owner != OWNED_BY_GENERATOR && offset < built_at * CODE_UNIT) return previous;
  }
  out->code = code;
  out->instruction = offset < 0 || offset > INT32_MAX ? -1 : (int32_t)offset;
  return previous;
}

// These write UTF-8 and a final NUL, cut to fit at a whole character, and return the length: 0 for
// what cannot be read. The name is co_name, which unlike co_qualname is the same in every version.
size_t sd_py_code_name(const sd_py *py, uint64_t code, char *out, size_t capacity);
size_t sd_py_code_file(const sd_py *py, uint64_t code, char *out, size_t capacity);
// 0 when the instruction has no line. It takes time in proportion to the function's length.
int sd_py_frame_line(const sd_py *py, const sd_py_frame *frame);
