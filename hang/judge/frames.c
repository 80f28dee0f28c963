#include "hang/judge/frames.h"

#include <fnmatch.h>

#include "base/file.h"

enum { NEAR = 6, ANYWHERE = 1024 };

static const struct {
  sd_library_call call;
  size_t depth; // in Python frames
  const char *function, *file;
} library_calls[] = {
    {SD_IN_PROCESS_QUEUE, NEAR, "get", "*/multiprocessing/queues.py"},
    {SD_IN_PROCESS_QUEUE, NEAR, "*", "*/multiprocessing/pool.py"},
    {SD_IN_PROCESS_QUEUE, NEAR, "*", "*/concurrent/futures/process.py"},
    {SD_IN_PROCESS_QUEUE, NEAR, "*", "*/loky/process_executor.py"},
    {SD_IN_PROCESS_POOL, NEAR, "*", "*/multiprocessing/pool.py"},
    {SD_IN_QUEUE_FEEDER, NEAR, "_feed", "*/queues.py"},
    {SD_IN_MESSAGE, 1, "_recv", "*/multiprocessing/connection.py"},
    {SD_IN_SHARED_LOCK, 1, "__enter__", "*/synchronize.py"},
    {SD_IN_SHARED_LOCK, 1, "_feed", "*/queues.py"},
    {SD_IN_POOL_TASK, ANYWHERE, "run", "*/concurrent/futures/thread.py"},
    {SD_IN_POOL_TASK, ANYWHERE, "_process_worker", "*"},
    {SD_IN_POOL_TASK, ANYWHERE, "worker", "*/multiprocessing/pool.py"},
};

// A worker that asks its queue for the next task has none.
static bool is_between_tasks(const sd_thread *thread, const sd_frame *worker) {
  for (const sd_frame *frame = worker; frame > thread->stack.frames.items;) {
    if (!(--frame)->python) continue;
    return frame->file && (fnmatch("*/queues.py", frame->file, 0) == 0 ||
                           fnmatch("*/queue.py", frame->file, 0) == 0);
  }
  return true;
}

const sd_frame *sd_library_frame(const sd_thread *thread, sd_library_call call) {
  for (size_t i = 0; i < SD_COUNT(library_calls); i++) {
    if (library_calls[i].call != call) continue;
    const sd_frame *frame = sd_find_frame(thread, true, library_calls[i].depth,
                                          library_calls[i].function, library_calls[i].file);
    if (!frame) continue;
    if (call == SD_IN_POOL_TASK) return is_between_tasks(thread, frame) ? NULL : frame;
    // A task's own waits are none of the pool's.
    const sd_frame *users = sd_stack_user_frame(&thread->stack);
    if (!users || users > frame) return frame;
  }
  return NULL;
}

bool sd_runs_users_python(const sd_thread *thread) {
  const sd_frame *frame = sd_stack_user_frame(&thread->stack);
  return frame && frame->python;
}

static bool is_decorator(const sd_frame *frame) {
  static const char *const names[] = {"*wrap*", "decorat*", "inner", "_*"};
  for (size_t i = 0; frame->python && i < SD_COUNT(names); i++)
    if (fnmatch(names[i], frame->function, 0) == 0) return true;
  return false;
}

const sd_frame *sd_called_frame(const sd_thread *thread) {
  const sd_frame *users = sd_stack_user_frame(&thread->stack), *nearest = NULL;
  for (const sd_frame *frame = users; frame && frame > thread->stack.frames.items;) {
    // The interpreter's own functions are not what a line of Python calls.
    if (!(--frame)->function || (users->python && !frame->python && !sd_frame_is_own_code(frame)))
      continue;
    if (nearest && nearest->python != frame->python) break;
    if (!is_decorator(frame)) return frame;
    if (!nearest) nearest = frame;
  }
  return nearest;
}

static bool same_text(const char *a, const char *b) { return a && b ? strcmp(a, b) == 0 : a == b; }

bool sd_same_place(const sd_thread *a, const sd_thread *b) {
  const sd_frame *left = sd_stack_own_frame(&a->stack), *right = sd_stack_own_frame(&b->stack);
  if (!left || !right) return left == right;
  const sd_frame *left_call = sd_called_frame(a), *right_call = sd_called_frame(b);
  return same_text(left->function, right->function) && same_text(left->file, right->file) &&
         left->line == right->line &&
         same_text(left_call ? left_call->function : NULL,
                   right_call ? right_call->function : NULL);
}

// The module of native code, or the folder of a Python package; empty for anything else.
static sd_bytes library_of(const sd_frame *frame) {
  if (sd_frame_is_users(frame)) return (sd_bytes){0};
  if (!frame->python) {
    bool is_openmp = frame->module && fnmatch("*/lib*omp*", frame->module, 0) == 0;
    bool counts = frame->module && (is_openmp || sd_frame_is_own_code(frame));
    return counts ? sd_bytes_of(frame->module) : (sd_bytes){0};
  }
  // Threads start, lock and queue in the top folder of the standard library.
  const char *file = frame->file ? frame->file : "";
  bool is_general =
      fnmatch("*/python3.*/*.py", file, 0) == 0 && fnmatch("*/python3.*/*/*", file, 0);
  return (sd_bytes){(const uint8_t *)file, is_general ? 0 : (size_t)(sd_base_name(file) - file)};
}

static sd_bytes native_code_of(const sd_frame *frame) {
  bool counts = !frame->python && frame->module && sd_frame_is_own_code(frame);
  return counts ? sd_bytes_of(frame->module) : (sd_bytes){0};
}

// Only the calls inside `a`'s innermost line of the user's count.
static bool share(const sd_thread *a, const sd_thread *b, sd_bytes (*code_of)(const sd_frame *)) {
  const sd_frame *users = sd_stack_user_frame(&a->stack);
  SD_EACH(left, &a->stack.frames) {
    sd_bytes code = code_of(left);
    for (size_t i = 0; code.size && i < b->stack.frames.count; i++) {
      sd_bytes other = code_of(&b->stack.frames.items[i]);
      if (other.size == code.size && memcmp(other.data, code.data, code.size) == 0) return true;
    }
    if (left == users) break;
  }
  return false;
}

bool sd_share_library(const sd_thread *a, const sd_thread *b) { return share(a, b, library_of); }

bool sd_share_native_code(const sd_thread *a, const sd_thread *b) {
  return share(a, b, native_code_of);
}
