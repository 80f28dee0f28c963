// launch_log.h: what a process has given the device to do, in memory that the hang observer reads.
// Nothing in it has a lock, and the reader checks all that it finds.
#pragma once

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

enum { SD_LOG_LAUNCHES = 4096, SD_LOG_NAMES = 8192, SD_LOG_NAME_SIZE = 160 };
enum { SD_LOG_NAME_PROBES = 16, SD_LOG_THREADS = 256 };
// As CUDA's own handles for them.
enum { SD_CUDA_DEFAULT_STREAM = 1, SD_CUDA_THREAD_STREAM = 2 };

// CUDA's default streams are one for each context, and one for each thread. An OpenCL queue is a
// stream.
typedef struct sd_log_queue {
  uint64_t stream, context;
  int32_t tid; // 0 unless it is a thread's own
} sd_log_queue;

typedef struct sd_logged_launch {
  _Atomic uint64_t number; // from 1; 0 once it is known to have finished
  uint64_t function;       // 0 for a graph
  sd_log_queue queue;
  uint32_t grid[3], block[3]; // zeros if not known
} sd_logged_launch;

typedef struct sd_log_activity {
  _Atomic uint64_t launched;  // the number of the latest launch
  _Atomic uint64_t refusals;  // of queries, since the work was not done
  _Atomic int32_t asking_tid; // whose query that last was
  _Atomic int32_t callbacks;  // that are queued, and have yet to start
  // Changes at each launch and each wait that succeeds. At the thread's id, modulo the size.
  _Atomic uint32_t progress[SD_LOG_THREADS];
} sd_log_activity;

typedef struct sd_launch_log {
  sd_log_activity activity;
  sd_logged_launch launches[SD_LOG_LAUNCHES]; // at their number, modulo the size
  struct {
    _Atomic uint64_t function;
    uint64_t module;
  } named[SD_LOG_NAMES];
  char names[SD_LOG_NAMES][SD_LOG_NAME_SIZE];
} sd_launch_log;

// It lies in the library's data, where the reader finds it by its first word.
#define SD_LOG_MAGIC UINT64_C(0x31676f6c61647563)
typedef struct sd_log_anchor {
  uint64_t magic;
  const sd_launch_log *log;
} sd_log_anchor;

static inline uint32_t sd_log_name_place(uint64_t function, uint32_t probe) {
  return ((uint32_t)(function * UINT64_C(0x9e3779b97f4a7c15) >> 40) + probe) % SD_LOG_NAMES;
}

// NULL if it has none. The text may lack its end.
static inline const char *sd_log_name_of(const sd_launch_log *log, uint64_t function) {
  for (uint32_t probe = 0; function && probe < SD_LOG_NAME_PROBES; probe++) {
    uint32_t place = sd_log_name_place(function, probe);
    if (log->named[place].function == function) return log->names[place];
  }
  return 0;
}
