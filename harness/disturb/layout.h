// layout.h: the memory that shakedown shares with the library in every process of a job.
// Any process may die at any instruction, so nothing here is guarded by a lock. The job can write
// all of it, so shakedown checks every index and size that it reads.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#define SD_DISTURB_VARIABLE "SHAKEDOWN_DISTURB"
// ASan refuses to start if another library comes before its own.
#define SD_DISTURB_ASAN_OPTION "verify_asan_link_order=0"
#define SD_DISTURB_MAGIC UINT64_C(0x0162727574736964)

typedef enum sd_step_action {
  SD_KILL_BEFORE,
  SD_KILL_INSIDE,
  SD_KILL_AFTER,
  SD_FREEZE_BEFORE,
  SD_FREEZE_INSIDE,
  SD_FREEZE_AFTER,
  SD_CUT_BEFORE,
  SD_CUT_INSIDE,
  SD_FAIL,
  SD_SHORTEN,
  SD_INTERRUPT,
  SD_ACTION_COUNT,
  SD_NO_ACTION = SD_ACTION_COUNT,
} sd_step_action;

enum {
  SD_PLAN_STEPS_MAX = 4,
  SD_TREE_PLACE_SIZE = 48,
  SD_CALL_NAME_SIZE = 16,
  SD_DISTURB_PROCESSES = 4096,
  SD_DISTURB_PID_SLOTS = 1 << 15,
  SD_DISTURB_POINTS = 4096,
  SD_DISTURB_THREADS = 256,
  SD_DISTURB_FRAMES = 20,
  SD_DISTURB_SET_BITS = 1 << 16,
  SD_EVERY_OCCURRENCE = 0,
};

// Calls that come from one stack, in the processes at one place in the tree.
typedef struct sd_call_point {
  // "main" is the command, and "main.2.1" the first child of its second. * is any number.
  char process[SD_TREE_PLACE_SIZE];
  char call[SD_CALL_NAME_SIZE];
  uint64_t stack;
} sd_call_point;

typedef struct sd_plan_step {
  sd_step_action action;
  sd_call_point point;
  // From 1. Only calls that allow the action count, and only once the step before has been taken.
  uint32_t occurrence;
} sd_plan_step;

typedef struct sd_shared_frame {
  char file[256], function[96]; // of Python's; a native frame has only its module's file
  int line;
  uint64_t address, module_start, module_end; // 0 for Python's
} sd_shared_frame;

typedef struct sd_shared_step {
  sd_plan_step planned;
  _Atomic uint32_t met;
  atomic_bool claimed, taken; // the rest is written between the two
  uint32_t process;
  int error;
  uint64_t moved, size;
  char object[16]; // "a pipe"
  uint32_t frame_count;
  sd_shared_frame frames[SD_DISTURB_FRAMES];
} sd_shared_step;

typedef struct sd_shared_process {
  pid_t pid;
  uint32_t parent, thread;
  _Atomic uint32_t children;
  int crash_signal; // as its parent's wait saw it
  char place[SD_TREE_PLACE_SIZE];
  char command[256]; // words that end with NUL
} sd_shared_process;

typedef struct sd_shared_point {
  uint32_t process;
  char call[SD_CALL_NAME_SIZE];
  uint64_t stack;
  _Atomic uint32_t counts[SD_ACTION_COUNT];
} sd_shared_point;

typedef struct sd_shared_thread {
  atomic_bool used;
  atomic_bool held;         // it waits for its turn
  atomic_bool ignored;      // it has computed for long, and nobody waits for it
  atomic_bool eager;        // it goes before those that are not, whatever its priority
  _Atomic uintptr_t object; // what it is about to use, if a rival may change its place; else 0
  _Atomic pid_t tid;        // 0 until it runs
  _Atomic int64_t priority, paused_until_ns;
  _Atomic int64_t pause_ns; // at this turn, or 0
  uint64_t name;
  void *(*start)(void *), *argument;
} sd_shared_thread;

typedef struct sd_shared_schedule {
  bool on;
  uint64_t seed;
  int64_t start_ns;
  _Atomic uint32_t turn; // a futex; changes whenever a thread is held or let go
  _Atomic uint32_t demotions, pauses, expiries, threads_used, threads_alive;
  _Atomic int64_t looks; // at a thread's state
  sd_shared_thread threads[SD_DISTURB_THREADS];
} sd_shared_schedule;

typedef _Atomic uint64_t sd_shared_set[SD_DISTURB_SET_BITS / 64];

// Processes and points are numbered from 1, and 0 is none.
typedef struct sd_disturb_memory {
  uint64_t magic;
  bool records; // the points that are passed once every step has been taken
  uint64_t output_device, output_inode;
  uint32_t step_count;
  _Atomic uint32_t process_count, point_count;
  sd_shared_schedule schedule;
  sd_shared_set tcp_ports, torn_pipes;
  sd_shared_step steps[SD_PLAN_STEPS_MAX];
  _Atomic uint64_t by_pid[SD_DISTURB_PID_SLOTS]; // a pid, and below it its process
  _Atomic uint32_t by_stack[2 * SD_DISTURB_POINTS];
  sd_shared_process processes[SD_DISTURB_PROCESSES];
  sd_shared_point points[SD_DISTURB_POINTS];
} sd_disturb_memory;

// Plans hold hashes that are made with this, so it never changes.
static inline uint64_t sd_mix(uint64_t hash, uint64_t value) {
  hash = (hash ^ value) * UINT64_C(0x9e3779b97f4a7c15) + 1;
  hash = (hash ^ hash >> 32) * UINT64_C(0xd6e8feb86659fd93);
  return hash ^ hash >> 32;
}

static inline uint64_t sd_mix_text(uint64_t hash, const char *text) {
  for (; *text; text++) hash = (hash ^ (uint8_t)*text) * UINT64_C(0x100000001b3);
  return sd_mix(hash, 0);
}
