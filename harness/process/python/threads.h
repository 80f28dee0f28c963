// threads.h: the Python threads of another process, read without stopping it.
#pragma once

#include "base/deadline.h"
#include "process/python/layout.h"
#include "process/stack.h"

enum { SD_PY_FRAMES_MAX = 512 };

typedef struct sd_py_thread {
  uint64_t state;   // the address of its PyThreadState
  uint64_t pthread; // its pthread_t
  pid_t tid;        // 0 before 3.11, and it may be the parent's after a fork: prefer `pthread`
  bool holds_gil;
  bool torn; // it ran while we read, and `stack` is empty
  // Python's frames only. In a deep stack, the outer repeats of a recursion are left out.
  sd_stack stack;
} sd_py_thread;

// Newest first. A thread that has entered several interpreters has an entry for each.
typedef SD_LIST(sd_py_thread) sd_py_threads;
void sd_py_threads_free(sd_py_threads *threads);
#define SD_AUTO_PY_THREADS SD_CLEANUP(sd_py_threads_free) sd_py_threads

// Appends the threads of an identified interpreter. Any contents of its memory are safe.
void sd_py_read_threads(const sd_py *py, sd_py_threads *out);

// Fills the empty `out` for the process that has thread `tid`, whose /proc/PID/maps is `maps`. It
// needs the right to trace the process, but does not trace it; without that right, Python seems
// absent.
sd_py_build sd_py_read_process(pid_t tid, const char *maps, sd_py_threads *out);

// For a build that we cannot read. False if py-spy is not on PATH, fails, or is not done in time.
bool sd_py_ask_py_spy(pid_t tid, sd_deadline deadline, sd_py_threads *out);
