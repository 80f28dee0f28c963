#include "leak/shim/python_names.h"

_Atomic uint64_t shim_importlib_file = SHIM_UNKNOWN_TEXT;

typedef union text {
  char bytes[SD_LOGGED_PATH_MAX];
  uint32_t words[SD_LOGGED_PATH_MAX / sizeof(uint32_t)];
} text;

static uint32_t file_of(const sd_py *py, uint64_t code) {
  if (shim_importlib_file == SHIM_UNKNOWN_TEXT) shim_python_check_allocator();
  text file;
  size_t size = sd_py_code_file(py, code, file.bytes, sizeof file);
  if (strcmp(file.bytes, "<frozen importlib._bootstrap>") == 0)
    shim_importlib_file = sd_py_pointer(py, code + py->layout.code_file);
  bool in_library = strstr(file.bytes, "/lib/python") || strstr(file.bytes, "/lib64/python");
  return shim_intern_text(file.words, size) | (in_library ? SHIM_IN_LIBRARY : 0);
}

static uint32_t name_of(const sd_py *py, uint64_t code) {
  text name;
  size_t size = sd_py_code_name(py, code, name.bytes, sizeof name);
  return shim_intern_text(name.words, size);
}

static uint32_t recall_or_read(const sd_py *py, uint64_t code, uint64_t which,
                               uint32_t (*read)(const sd_py *, uint64_t)) {
  uint64_t key = shim_mix(shim_code_identity(code), which);
  uint32_t record = shim_recall(key);
  return record ? record : shim_remember(key, read(py, code));
}

uint32_t shim_name_frame(const sd_py *py, const sd_py_frame *frame) {
  uint64_t key = shim_mix(
      shim_code_identity(frame->code) + (uint32_t)frame->instruction * SHIM_SPREAD, SHIM_KEY_FRAME);
  uint32_t record = shim_recall(key);
  if (record) return record;
  uint32_t file = recall_or_read(py, frame->code, SHIM_KEY_FILE, file_of);
  uint32_t words[SD_PYTHON_FRAME_WORDS] = {file % SD_RECORD_WORDS,
                                           recall_or_read(py, frame->code, SHIM_KEY_NAME, name_of),
                                           (uint32_t)sd_py_frame_line(py, frame)};
  return shim_remember(key, shim_intern(words, SD_PYTHON_FRAME_WORDS) | (file & SHIM_IN_LIBRARY));
}
