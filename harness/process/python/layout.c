#include "process/python/layout.h"

#define OBJECTS_WITH_GIL                                                                           \
  .object_type = 8, .bytes_size = 16, .bytes_data = 32, .text_length = 16, .text_state = 32,       \
  .text_kind_shift = 2, .gil_holder = 8, .gil_locked = 16
#define UNTIL_3_10                                                                                 \
  .text_ascii_data = 48, .text_compact_data = 72, .code_file = 104, .code_name = 112,              \
  .code_first_line = 40, .code_lines = 120, .frame_previous = 24, .frame_code = 32,                \
  .thread_frame = 24, .thread_next = 8, .thread_pthread = 176, .interpreter_threads = 8,           \
  .runtime_interpreters = 32, .runtime_gil = 352
#define FROM_3_12                                                                                  \
  .text_ascii_data = 40, .text_compact_data = 56, .code_file = 112, .code_name = 120,              \
  .code_first_line = 68, .code_lines = 136
#define FROM_3_13                                                                                  \
  .frame_previous = 8, .frame_instruction = 56, .thread_frame = 72, .thread_next = 8,              \
  .thread_pthread = 152, .thread_tid = 160, .interpreter_threads = 7344, .interpreter_gil = 16

// clang-format off
static const sd_py_layout layouts[] = {
    {.minor = 9, OBJECTS_WITH_GIL, UNTIL_3_10, .frame_instruction = 104},
    {.minor = 10, OBJECTS_WITH_GIL, UNTIL_3_10, .frame_instruction = 96,
     .thread_cframe = 48, .cframe_previous = 8},
    {.minor = 11, OBJECTS_WITH_GIL, .text_ascii_data = 48, .text_compact_data = 72,
     .code_file = 112, .code_name = 120, .code_first_line = 72, .code_lines = 136,
     .code_bytecode = 184, .code_first_traceable = 168,
     .frame_previous = 48, .frame_code = 32, .frame_instruction = 56, .frame_owner = 69,
     .frame_is_entry = 68, .thread_cframe = 56, .cframe_previous = 16,
     .thread_frame = 56, .cframe_frame = 8, .thread_next = 8, .thread_pthread = 152,
     .thread_tid = 160, .interpreter_threads = 16, .runtime_interpreters = 40, .runtime_gil = 360},
    {.minor = 12, OBJECTS_WITH_GIL, FROM_3_12, .code_bytecode = 192, .code_first_traceable = 176,
     .frame_previous = 8, .frame_instruction = 56, .frame_owner = 70,
     .thread_frame = 56, .thread_next = 8, .thread_pthread = 136, .thread_tid = 144,
     .interpreter_threads = 72, .interpreter_gil = 384, .runtime_interpreters = 40},
    {.minor = 13, OBJECTS_WITH_GIL, FROM_3_12, FROM_3_13, .code_bytecode = 200,
     .code_first_traceable = 184, .frame_owner = 70, .interpreter_next = 7264,
     .runtime_interpreters = 632},
    {.minor = 14, OBJECTS_WITH_GIL, FROM_3_12, FROM_3_13, .code_bytecode = 208,
     .code_first_traceable = 192, .frame_owner = 74, .interpreter_next = 7272,
     .runtime_interpreters = 808},
    {.minor = 14, .free_threaded = true, FROM_3_13,
     .object_type = 24, .bytes_size = 32, .bytes_data = 48, .text_length = 32, .text_state = 48,
     .text_kind_shift = 8, .text_ascii_data = 56, .text_compact_data = 72,
     .code_file = 128, .code_name = 136, .code_first_line = 84, .code_lines = 152,
     .code_bytecode = 232, .code_first_traceable = 208, .code_copies = 224,
     .frame_owner = 78, .frame_copy_index = 72, .interpreter_next = 7272,
     .runtime_interpreters = 808, .gil_holder = 16, .gil_locked = 24},
};
// clang-format on

const sd_py_layout *sd_py_find_layout(unsigned minor, bool free_threaded) {
  for (size_t i = 0; i < sizeof layouts / sizeof *layouts; i++)
    if (layouts[i].minor == minor && layouts[i].free_threaded == free_threaded) return &layouts[i];
  return NULL;
}

// From 3.13, _PyRuntime begins with _Py_DebugOffsets, an array of words in which the interpreter
// publishes its own offsets. They hold even if a later patch release moves a field.
enum { FIRST_TO_PUBLISH = 13, FREE_THREADED_WORD = 2 };

static bool take_published_offsets(sd_py *py) {
  sd_py_layout *at = &py->layout;
  const struct {
    uint16_t *field;
    uint8_t word[2]; // in 3.13 and in 3.14
  } published[] = {
      {&at->runtime_interpreters, {5, 5}}, {&at->interpreter_next, {8, 8}},
      {&at->interpreter_threads, {9, 9}},  {&at->interpreter_gil, {14, 15}},
      {&at->thread_next, {21, 24}},        {&at->thread_frame, {23, 26}},
      {&at->thread_pthread, {24, 27}},     {&at->thread_tid, {25, 28}},
      {&at->frame_previous, {29, 32}},     {&at->frame_code, {30, 33}},
      {&at->frame_instruction, {31, 34}},  {&at->frame_owner, {33, 36}},
      {&at->code_file, {35, 40}},          {&at->code_name, {36, 41}},
      {&at->code_lines, {38, 43}},         {&at->code_first_line, {39, 44}},
      {&at->code_bytecode, {43, 48}},
  };
  uint64_t cookie = sd_py_pointer(py, py->runtime);
  if (memcmp(&cookie, "xdebugpy", sizeof cookie) != 0) return false;
  for (size_t i = 0; i < sizeof published / sizeof *published; i++) {
    size_t word = published[i].word[at->minor - FIRST_TO_PUBLISH];
    uint64_t offset = sd_py_pointer(py, py->runtime + word * sizeof offset);
    if (offset > UINT16_MAX) return false;
    *published[i].field = (uint16_t)offset;
  }
  return true;
}

// Of a released Python 3, else 0.
static unsigned minor_version(const sd_py *py) {
  enum { CANDIDATE = 0xC };
  uint64_t address = py->symbol(py->context, "Py_Version");
  if (address) {
    uint64_t version = sd_py_load(py, address, sizeof(uint32_t));
    bool is_frozen = (version >> 4 & 0xF) >= CANDIDATE;
    return version >> 24 == 3 && is_frozen ? version >> 16 & 0xFF : 0;
  }
  // Py_Version came with 3.11. These came with the two versions before it.
  if (py->symbol(py->context, "Py_NewRef")) return 10;
  return py->symbol(py->context, "PyCMethod_New") ? 9 : 0;
}

sd_py_build sd_py_identify(sd_py *py) {
  py->code_type = py->symbol(py->context, "PyCode_Type");
  if (!py->code_type) return SD_PY_ABSENT;
  if (py->symbol(py->context, "_Py_NegativeRefcount")) return SD_PY_DEBUG_BUILD;
  py->runtime = py->symbol(py->context, "_PyRuntime");
  if (!py->runtime) return SD_PY_UNKNOWN_BUILD;
  unsigned minor = minor_version(py);
  bool publishes = minor >= FIRST_TO_PUBLISH;
  bool free_threaded =
      publishes && sd_py_pointer(py, py->runtime + FREE_THREADED_WORD * sizeof(uint64_t));
  const sd_py_layout *layout = sd_py_find_layout(minor, free_threaded);
  if (!layout) return SD_PY_UNKNOWN_BUILD;
  py->layout = *layout;
  if (publishes && !take_published_offsets(py)) return SD_PY_UNKNOWN_BUILD;
  // Options such as --with-trace-refs give every object a longer head.
  uint64_t type_of_code = sd_py_pointer(py, py->code_type + layout->object_type);
  return type_of_code == py->symbol(py->context, "PyType_Type") ? SD_PY_READABLE
                                                                : SD_PY_UNKNOWN_BUILD;
}

const char *sd_py_why_unreadable(sd_py_build build) {
  if (build == SD_PY_DEBUG_BUILD) return "the interpreter is a debug build";
  if (build == SD_PY_NO_SYMBOLS) return "the interpreter's file was replaced, or has no symbols";
  if (build == SD_PY_UNKNOWN_BUILD)
    return "the interpreter is not a usual build of CPython 3.9 to 3.14, or free-threaded 3.14";
  return NULL;
}
