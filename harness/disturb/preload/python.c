// The interpreter, if this process has one: its frames, and its GIL.
#include <dlfcn.h>
#include <string.h>

#include "disturb/preload/preload.h"
#include "process/python/frames.h"

enum { FRAMES_WALKED_MAX = 64 };

static struct {
  sd_py py;
  uintptr_t start, end; // of its module
  void *(*thread_state)(void);
  int (*is_finalizing)(void), (*has_gil)(void);
  void *(*drop_gil)(void);
  void (*take_gil)(void *);
  void (*set_profile)(int (*)(void *, void *, int, void *), void *);
  bool is_readable;
} python;

static uint64_t own_symbol(void *unused, const char *name) {
  return (uintptr_t)dlsym(RTLD_DEFAULT, name);
}

#define FIND(field, name) (python.field = (__typeof__(python.field))own_symbol(NULL, name))

void python_attach(void) {
  struct dl_find_object module;
  if (!FIND(drop_gil, "PyEval_SaveThread") ||
      _dl_find_object((void *)(uintptr_t)python.drop_gil, &module) != 0)
    return;
  python.start = (uintptr_t)module.dlfo_map_start;
  python.end = (uintptr_t)module.dlfo_map_end;
  python.py.symbol = own_symbol;
  FIND(set_profile, "PyEval_SetProfileAllThreads");
  python.is_readable =
      sd_py_identify(&python.py) == SD_PY_READABLE &&
      FIND(thread_state, "PyGILState_GetThisThreadState") && FIND(has_gil, "PyGILState_Check") &&
      FIND(take_gil, "PyEval_RestoreThread") &&
      (FIND(is_finalizing, "Py_IsFinalizing") || FIND(is_finalizing, "_Py_IsFinalizing"));
}

bool is_interpreter(uintptr_t address) { return address >= python.start && address < python.end; }

// While it is finalizing, the interpreter frees the states of other threads.
static uint64_t top_frame(void) {
  void *state = python.is_readable && !python.is_finalizing() ? python.thread_state() : NULL;
  return state ? sd_py_top_frame(&python.py, (uintptr_t)state) : 0;
}

// A line counts from the start of its function, so that edits elsewhere leave the hash alone.
static void mix_frame(const sd_py_frame *frame, uint64_t *hash, sd_shared_frame *out) {
  const sd_py *py = &python.py;
  sd_py_code_file(py, frame->code, out->file, sizeof out->file);
  sd_py_code_name(py, frame->code, out->function, sizeof out->function);
  out->line = sd_py_frame_line(py, frame);
  uint64_t first_line = sd_py_load(py, frame->code + py->layout.code_first_line, sizeof(int32_t));
  *hash = sd_mix_text(sd_mix_text(*hash, basename(out->file)), out->function);
  *hash = sd_mix(*hash, (uint64_t)out->line - first_line);
}

uint32_t python_frames(uint32_t depth, uint64_t *hash, sd_shared_frame *out) {
  uint32_t count = 0;
  uint64_t at = top_frame();
  for (int walked = 0; at && count < depth && walked < FRAMES_WALKED_MAX; walked++) {
    sd_py_frame frame;
    sd_shared_frame unwanted;
    at = sd_py_read_frame(&python.py, at, &frame);
    if (frame.code) mix_frame(&frame, hash, out ? &out[count] : &unwanted);
    count += frame.code != 0;
  }
  return count;
}

bool python_is_housekeeping(void) {
  if (!python.is_readable) return false;
  uint64_t hash = 0;
  sd_shared_frame top;
  if (!python_frames(1, &hash, &top)) return python.is_finalizing() || python.thread_state();
  return strncmp(top.file, "<frozen ", strlen("<frozen ")) == 0 && !strstr(top.file, " os>");
}

bool python_lock_is_internal(void) {
  enum { DEPTH = 4 };
  sd_shared_frame frames[DEPTH];
  uint32_t count = python_frames(DEPTH, &(uint64_t){0}, frames);
  for (uint32_t i = 0; i < count && strcmp(basename(frames[i].file), "threading.py") == 0; i++) {
    const char *name = frames[i].function;
    if (strcmp(name, "start") == 0 || strcmp(name, "_bootstrap_inner") == 0 ||
        (i == 0 && strcmp(name, "wait") == 0))
      return true;
  }
  return false;
}

// A builtin method is an object's head, then its definition, which begins with its name, then
// `self`.
static int on_profile_event(void *unused, void *frame, int event, void *method) {
  enum { BEFORE_BUILTIN = 4 };
  if (event != BEFORE_BUILTIN) return 0;
  const char *const *const *fields =
      (const void *)((char *)method + python.py.layout.object_type + sizeof(void *));
  const char *name = *fields[0];
  const void *lock = fields[1];
  if (strcmp(name, "acquire") == 0 || strcmp(name, "__enter__") == 0)
    take_turn_at(TURN_ORDINARY, lock, 0, true);
  return 0;
}

void python_hook_locks(void) {
  if (python.py.layout.minor >= 13 && python.set_profile && top_frame() && python.has_gil())
    python.set_profile(on_profile_event, NULL);
}

void *python_drop_gil(void) { return top_frame() && python.has_gil() ? python.drop_gil() : NULL; }

void python_take_gil(void *state) {
  if (state) python.take_gil(state);
}
