// defect.h: the switches that put documented bugs back, at the places where they lived.
// Only the defect build has them. In the ordinary build every switch is the constant false.
#pragma once

#include <stdbool.h>

#include "base/error.h"

// An id is never reused.
#define MRT_DEFECT_LIST(X)                                                                         \
  X(UNRELEASED_ARGS, "unreleased-args")                                                            \
  X(FORK_THREAD_POOL, "fork-thread-pool")                                                          \
  X(WORKER_GROWTH, "worker-growth")                                                                \
  X(STALE_STREAM, "stale-stream")                                                                  \
  X(SIGNATURE_DOUBLE_RELEASE, "signature-double-release")                                          \
  X(SIGNATURE_DANGLING_CLOSURE, "signature-dangling-closure")                                      \
  X(SERVER_DEAD_AFTER_CRASH, "server-dead-after-crash")                                            \
  X(INHERITED_PIPE_HIDES_DEATH, "inherited-pipe-hides-death")                                      \
  X(FINALIZER_SELF_DEADLOCK, "finalizer-self-deadlock")                                            \
  X(TRACKER_LOST_LEASE, "tracker-lost-lease")                                                      \
  X(ZERO_TIME_SPIN, "zero-time-spin")                                                              \
  X(WATCHDOG_STARVED, "watchdog-starved")                                                          \
  X(ORPHANED_COMPILER, "orphaned-compiler")                                                        \
  X(TIMED_OUT_RUN_OVERLAPS, "timed-out-run-overlaps")                                              \
  X(STICKY_DEVICE_ERROR, "sticky-device-error")                                                    \
  X(MODULE_TABLE_LEAK, "module-table-leak")                                                        \
  X(FAILED_CANDIDATE_PINS_BUFFERS, "failed-candidate-pins-buffers")                                \
  X(SHORT_SEND_REPEATS_BYTES, "short-send-repeats-bytes")                                          \
  X(POOL_RESET_FREES_QUEUES, "pool-reset-frees-queues")

#define MRT_DEFECT_ENUMERATOR(name, id) MRT_DEFECT_##name,
typedef enum mrt_defect { MRT_DEFECT_LIST(MRT_DEFECT_ENUMERATOR) MRT_DEFECT_NONE } mrt_defect;

// A program of the defect build starts with the defect that this variable names, and so do the
// programs that it starts.
#define MRT_DEFECT_VARIABLE "MRT_DEFECT"

#ifdef MRT_WITH_DEFECTS
extern mrt_defect mrt_selected_defect;
#define MRT_DEFECT(name) (mrt_selected_defect == MRT_DEFECT_##name)
// Switches one defect on, here and in the environment. Call it before starting threads.
SD_MUST_USE sd_status mrt_defect_select(const char *id, sd_error *err);
#else
#define MRT_DEFECT(name) ((void)MRT_DEFECT_##name, false) // a misspelt name still fails to compile
#endif
