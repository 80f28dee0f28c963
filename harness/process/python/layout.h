// layout.h: where each version of CPython keeps what we read, and which version a process runs.
// This and frames.h need only libc, and never allocate, lock or call Python: the shim uses them
// inside malloc. A test compares every row with the interpreter's own headers.
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

// Offsets in bytes, each named for its structure and then its field.
typedef struct sd_py_layout {
  uint16_t minor, free_threaded;
  uint16_t object_type, bytes_size, bytes_data;
  uint16_t text_length, text_state, text_ascii_data, text_compact_data;
  uint16_t text_kind_shift; // of the bit fields kind, compact and ascii in text_state
  uint16_t code_file, code_name, code_first_line, code_lines;
  uint16_t code_bytecode, code_first_traceable; // from 3.11
  uint16_t frame_previous, frame_code, frame_instruction;
  uint16_t frame_owner;                   // from 3.11
  uint16_t frame_is_entry;                // 3.11 only
  uint16_t code_copies, frame_copy_index; // free-threaded: each thread has its own bytecode
  uint16_t thread_frame;
  uint16_t cframe_frame; // in 3.11 and 3.12, thread_frame leads to a _PyCFrame first
  uint16_t thread_cframe, cframe_previous; // 3.10 and 3.11: a chain on the evaluators' own stack
  uint16_t thread_next, thread_pthread;
  uint16_t thread_tid; // from 3.11
  uint16_t interpreter_next, interpreter_threads, runtime_interpreters;
  uint16_t runtime_gil;     // until 3.11, the GIL itself
  uint16_t interpreter_gil; // from 3.12, a pointer to it
  uint16_t gil_holder, gil_locked;
} sd_py_layout;

// One process's interpreter. The caller sets the first three fields, and sd_py_identify the rest.
typedef struct sd_py {
  // The address of one of the interpreter's exported symbols, or 0.
  uint64_t (*symbol)(void *context, const char *name);
  // False unless all of it was read. NULL means our own memory, where nothing checks an address.
  bool (*read)(void *context, uint64_t address, void *out, size_t size);
  void *context;
  sd_py_layout layout;
  uint64_t runtime, code_type; // &_PyRuntime, &PyCode_Type
} sd_py;

typedef enum sd_py_build {
  SD_PY_ABSENT,
  SD_PY_READABLE,
  SD_PY_DEBUG_BUILD,
  SD_PY_UNKNOWN_BUILD, // too old, too new, a pre-release, or built with other structures
  SD_PY_NO_SYMBOLS,    // only from outside: its file is gone, or is static and stripped
} sd_py_build;

// Works before the interpreter has started. Read frames only after SD_PY_READABLE.
sd_py_build sd_py_identify(sd_py *py);
// Completes "Python frames are missing, since ...". NULL for an absent or readable interpreter.
const char *sd_py_why_unreadable(sd_py_build build);

// The row for 3.`minor`, or NULL.
const sd_py_layout *sd_py_find_layout(unsigned minor, bool free_threaded);

// An unsigned field of up to 8 bytes, or 0 if it cannot be read.
static inline uint64_t sd_py_load(const sd_py *py, uint64_t address, size_t size) {
  uint64_t value = 0;
  if (!py->read) {
    memcpy(&value, (const void *)address, size);
    return value;
  }
  uint64_t remote = 0;
  return py->read(py->context, address, &remote, size) ? remote : 0;
}

static inline uint64_t sd_py_pointer(const sd_py *py, uint64_t address) {
  return sd_py_load(py, address, sizeof(uint64_t));
}
