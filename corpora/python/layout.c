// Loaded into an interpreter by ctypes, and built with that interpreter's own headers.
#define Py_BUILD_CORE
#include <Python.h>
#include <dlfcn.h>
#include <frameobject.h>
#include <stddef.h>

#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe_structs.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#include "process/python/frames.h"

#define V PY_MINOR_VERSION
#define AT(field, type, member) row.field = offsetof(type, member)

static sd_py_layout row_from_headers(void) {
  sd_py_layout row = {.minor = V};
  PyASCIIObject text = {.state.kind = 1};
  uint32_t state = 0;
  memcpy(&state, &text.state, sizeof state);
  row.text_kind_shift = (uint16_t)__builtin_ctz(state);
  AT(object_type, PyObject, ob_type);
  AT(bytes_size, PyVarObject, ob_size);
  AT(bytes_data, PyBytesObject, ob_sval);
  AT(text_length, PyASCIIObject, length);
  AT(text_state, PyASCIIObject, state);
  row.text_ascii_data = sizeof(PyASCIIObject);
  row.text_compact_data = sizeof(PyCompactUnicodeObject);
  AT(code_file, PyCodeObject, co_filename);
  AT(code_name, PyCodeObject, co_name);
  AT(code_first_line, PyCodeObject, co_firstlineno);
  AT(runtime_interpreters, _PyRuntimeState, interpreters.head);
  AT(interpreter_next, PyInterpreterState, next);
  AT(thread_next, PyThreadState, next);
  AT(thread_pthread, PyThreadState, thread_id);
  AT(gil_holder, struct _gil_runtime_state, last_holder);
  AT(gil_locked, struct _gil_runtime_state, locked);
#if V == 9
  AT(code_lines, PyCodeObject, co_lnotab);
#else
  AT(code_lines, PyCodeObject, co_linetable);
#endif
#if V <= 10
  AT(interpreter_threads, PyInterpreterState, tstate_head);
  AT(thread_frame, PyThreadState, frame);
  AT(frame_previous, PyFrameObject, f_back);
  AT(frame_code, PyFrameObject, f_code);
  AT(frame_instruction, PyFrameObject, f_lasti);
#else
  AT(interpreter_threads, PyInterpreterState, threads.head);
  AT(thread_tid, PyThreadState, native_thread_id);
  AT(frame_previous, _PyInterpreterFrame, previous);
  AT(frame_owner, _PyInterpreterFrame, owner);
  AT(code_bytecode, PyCodeObject, co_code_adaptive);
  AT(code_first_traceable, PyCodeObject, _co_firsttraceable);
#endif
#if V == 10
  AT(thread_cframe, PyThreadState, cframe);
  AT(cframe_previous, CFrame, previous);
#elif V == 11
  AT(thread_cframe, PyThreadState, cframe);
  AT(cframe_previous, _PyCFrame, previous);
  AT(frame_is_entry, _PyInterpreterFrame, is_entry);
#endif
#if V == 11 || V == 12
  AT(thread_frame, PyThreadState, cframe);
  AT(cframe_frame, _PyCFrame, current_frame);
  AT(frame_code, _PyInterpreterFrame, f_code);
  AT(frame_instruction, _PyInterpreterFrame, prev_instr);
#elif V >= 13
  AT(thread_frame, PyThreadState, current_frame);
  AT(frame_code, _PyInterpreterFrame, f_executable);
  AT(frame_instruction, _PyInterpreterFrame, instr_ptr);
#endif
#if V <= 11
  AT(runtime_gil, _PyRuntimeState, ceval.gil);
#else
  AT(interpreter_gil, PyInterpreterState, ceval.gil);
#endif
#ifdef Py_GIL_DISABLED
  row.free_threaded = true;
  AT(frame_copy_index, _PyInterpreterFrame, tlbc_index);
  AT(code_copies, PyCodeObject, co_tlbc);
#endif
  return row;
}

static uint64_t own_symbol(void *context, const char *name) {
  (void)context;
  return (uint64_t)dlsym(RTLD_DEFAULT, name);
}

static sd_py py = {.symbol = own_symbol};

bool table_matches_headers(void) {
  sd_py_layout row = row_from_headers();
  const sd_py_layout *ours = sd_py_find_layout(row.minor, row.free_threaded);
  return ours && memcmp(ours, &row, sizeof row) == 0;
}

bool identified_layout_matches_headers(void) {
  sd_py_layout row = row_from_headers();
  return sd_py_identify(&py) == SD_PY_READABLE && memcmp(&py.layout, &row, sizeof row) == 0;
}

int line_of(uint64_t code, int instruction) {
  return sd_py_frame_line(&py, &(sd_py_frame){.code = code, .instruction = instruction});
}

// The calling thread's frames, one on each line, and a line of "-" where an evaluator was entered.
void own_frames(char *out, size_t capacity) {
  FILE *text = fmemopen(out, capacity, "w");
  for (uint64_t at = sd_py_top_frame(&py, (uint64_t)PyGILState_GetThisThreadState()); at;) {
    sd_py_frame frame;
    at = sd_py_read_frame(&py, at, &frame);
    char name[256], file[256];
    if (frame.code) {
      sd_py_code_name(&py, frame.code, name, sizeof name);
      sd_py_code_file(&py, frame.code, file, sizeof file);
      fprintf(text, "%s %s %d\n", name, file, sd_py_frame_line(&py, &frame));
    }
    if (frame.entry) fputs("-\n", text);
  }
  fclose(text);
}
