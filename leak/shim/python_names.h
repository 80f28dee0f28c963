// python_names.h: from a running Python frame to its record. The names are copied when a frame is
// first seen, since its code may be freed long before anybody reads them.
#pragma once

#include "leak/shim/python.h"
#include "leak/shim/record_cache.h"

// Set beside a frame's record if its file is under Python's lib folder.
enum { SHIM_IN_LIBRARY = SD_RECORD_WORDS };

// What keeps the keys of the record cache apart.
enum { SHIM_KEY_FRAME = 64, SHIM_KEY_FILE, SHIM_KEY_NAME, SHIM_KEY_FIRST_EPOCH, SHIM_KEY_IMPORT };

enum { SHIM_UNKNOWN_TEXT = 3 }; // no pointer, and not 0, which fields often are

#pragma GCC visibility push(hidden)
// Python's own string for importlib's file, once a frame has shown it.
extern _Atomic uint64_t shim_importlib_file;
uint32_t shim_name_frame(const sd_py *py, const sd_py_frame *frame);
#pragma GCC visibility pop

static inline uint64_t shim_code_identity(uint64_t code) {
  return code + ((uint64_t)SHIM_READ(*shim_code_generation(code)) << SD_ADDRESS_BITS);
}

static inline bool shim_is_importlib_code(const sd_py *py, uint64_t code) {
  return sd_py_pointer(py, code + py->layout.code_file) == SHIM_READ(shim_importlib_file);
}

static inline bool shim_is_module_code(const sd_py *py, uint64_t code) {
  static const char wanted[] = "<module>";
  const sd_py_layout *at = &py->layout;
  if (!code || sd_py_pointer(py, code + at->object_type) != py->code_type) return false;
  uint64_t name = sd_py_pointer(py, code + at->code_name);
  if (sd_py_pointer(py, name + at->text_length) != sizeof wanted - 1) return false;
  uint64_t text = sd_py_pointer(py, name + at->text_ascii_data);
  return memcmp(&text, wanted, sizeof text) == 0;
}
