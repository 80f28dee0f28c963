#include "process/python/threads.h"

#include <limits.h>

#include "process/python/frames.h"

enum {
  INTERPRETERS_MAX = 256,
  THREADS_MAX = 8192,
  STEPS_MAX = 1 << 20, // frames looked at in one process
  UNFOLDED = 64,       // the innermost frames, which are kept even if they repeat
};

typedef struct kept_frames {
  sd_py_frame items[SD_PY_FRAMES_MAX];
  size_t count;
} kept_frames;

static bool is_recursion(const kept_frames *kept, const sd_py_frame *frame) {
  if (kept->count < UNFOLDED) return false;
  for (size_t i = kept->count; i-- > 0;)
    if (kept->items[i].code == frame->code && kept->items[i].instruction == frame->instruction)
      return true;
  return false;
}

// The outermost frames are the likeliest to be the user's, so a full stack loses its middle.
static void keep(kept_frames *kept, const sd_py_frame *frame) {
  if (!frame->code || is_recursion(kept, frame)) {
    if (kept->count) kept->items[kept->count - 1].entry |= frame->entry;
    return;
  }
  if (kept->count == SD_PY_FRAMES_MAX) {
    sd_py_frame *middle = &kept->items[SD_PY_FRAMES_MAX / 2];
    memmove(middle, middle + 1, (SD_PY_FRAMES_MAX / 2 - 1) * sizeof *middle);
    kept->count--;
  }
  kept->items[kept->count++] = *frame;
}

// False if the frames are torn: they form a ring, or do not end where an evaluator was entered.
static bool walk(const sd_py *py, uint64_t state, size_t *steps_left, kept_frames *kept) {
  sd_py_frame frame = {.entry = true};
  uint64_t at = sd_py_top_frame(py, state), landmark = 0;
  for (size_t step = 1; at; step++) {
    if (at == landmark) return false;
    if (!*steps_left) return true;
    --*steps_left;
    if ((step & (step - 1)) == 0) landmark = at; // Brent's test for a ring
    at = sd_py_read_frame(py, at, &frame);
    if (!frame.code && py->layout.minor <= 10) return false; // these have no hidden frames
    keep(kept, &frame);
  }
  return frame.entry;
}

static void read_stack(const sd_py *py, size_t *steps_left, sd_py_thread *thread) {
  kept_frames kept;
  kept.count = 0;
  thread->torn = !walk(py, thread->state, steps_left, &kept);
  for (size_t i = 0; i < kept.count && !thread->torn; i++) {
    const sd_py_frame *frame = &kept.items[i];
    char name[256], file[PATH_MAX];
    sd_frame named = {.line = sd_py_frame_line(py, frame), .python = true, .entry = frame->entry};
    if (sd_py_code_name(py, frame->code, name, sizeof name)) named.function = name;
    if (sd_py_code_file(py, frame->code, file, sizeof file)) named.file = file;
    sd_stack_add_frame(&thread->stack, &named);
  }
}

static uint64_t gil_holder(const sd_py *py, uint64_t interpreter) {
  const sd_py_layout *at = &py->layout;
  uint64_t gil = at->runtime_gil ? py->runtime + at->runtime_gil
                                 : sd_py_pointer(py, interpreter + at->interpreter_gil);
  bool locked = gil && sd_py_load(py, gil + at->gil_locked, sizeof(int32_t)) == 1;
  return locked ? sd_py_pointer(py, gil + at->gil_holder) : 0;
}

static bool is_listed(const sd_py_threads *threads, uint64_t state) {
  SD_EACH(thread, threads) {
    if (thread->state == state) return true;
  }
  return false;
}

void sd_py_read_threads(const sd_py *py, sd_py_threads *out) {
  const sd_py_layout *at = &py->layout;
  size_t steps_left = STEPS_MAX;
  uint64_t interpreter = sd_py_pointer(py, py->runtime + at->runtime_interpreters);
  for (int i = 0; interpreter && i < INTERPRETERS_MAX; i++) {
    uint64_t holder = gil_holder(py, interpreter);
    for (uint64_t state = sd_py_pointer(py, interpreter + at->interpreter_threads);
         state && out->count < THREADS_MAX && !is_listed(out, state);
         state = sd_py_pointer(py, state + at->thread_next)) {
      sd_py_thread *thread = SD_PUSH(out);
      *thread = (sd_py_thread){.state = state,
                               .pthread = sd_py_pointer(py, state + at->thread_pthread),
                               .holds_gil = state == holder};
      if (at->thread_tid) thread->tid = (pid_t)sd_py_pointer(py, state + at->thread_tid);
      read_stack(py, &steps_left, thread);
    }
    interpreter = sd_py_pointer(py, interpreter + at->interpreter_next);
  }
}

void sd_py_threads_free(sd_py_threads *threads) {
  SD_EACH(thread, threads) sd_stack_free(&thread->stack);
  free(threads->items);
  *threads = (sd_py_threads){0};
}
