// pool.h: runs the tasks of a parallel kernel at the same time, one thread each.
// Any thread may launch; launches on one pool take turns. A forked child may go on using a pool
// that it inherited, unless it was forked from inside a task.
#pragma once

#include "base/error.h"

enum { MRT_POOL_THREADS_MAX = 256 };

typedef struct mrt_pool mrt_pool;

// One task of a launch.
typedef struct mrt_task {
  struct mrt_launch *launch;
  int index; // from 0, which runs on the launching thread
  int count;
} mrt_task;

typedef sd_status mrt_task_code(void *context, const mrt_task *task, sd_error *err);

// The places where the pool's threads synchronise. `member` is 0 for the launching thread and n
// for the thread that runs task n.
typedef enum mrt_pool_point {
  MRT_POOL_STARTED, // on the launcher: `member` now exists
  MRT_POOL_POSTED,  // on the launcher: a task, or the order to stop, is in the queue of `member`
  MRT_POOL_JOIN,    // on the launcher: about to wait for `member` to exit
  MRT_POOL_LOOK,    // on `member`: about to look at its queue, and to wait if that is empty
  MRT_POOL_ARRIVED, // on `member`: it has counted itself in at a barrier
  MRT_POOL_SPIN,    // on `member`: waiting for other tasks to arrive or finish, and about to retry
  MRT_POOL_DONE,    // on `member`: it has counted its task as finished
  MRT_POOL_EXIT,    // on `member`: about to exit
} mrt_pool_point;

// A hook may block, which is how a test or a fuzzer chooses the interleaving.
typedef struct mrt_pool_hooks {
  void (*reached)(void *context, mrt_pool_point point, int member);
  void *context;
} mrt_pool_hooks;

// MRT_NUM_THREADS, else TVM_NUM_THREADS, else the processors that this thread may run on.
int mrt_pool_default_threads(void);

// A pool that splits work `threads` ways unless a launch says otherwise; 0 means the default.
// Threads start when they are first needed. Copies `hooks`, which may be NULL.
SD_MUST_USE sd_status mrt_pool_new(int threads, const mrt_pool_hooks *hooks, mrt_pool **out,
                                   sd_error *err);

// Ends the threads and frees the pool. Accepts NULL. No launch may be in progress.
void mrt_pool_free(mrt_pool *pool);
SD_DEFINE_AUTO(mrt_pool, mrt_pool_free)

// The pool that kernels run on. It is never freed, and its threads end at exit.
mrt_pool *mrt_pool_shared(void);

// Runs `tasks` tasks (0: as many as the pool has threads) and returns when all have finished, with
// the first failure. It takes no deadline, since tasks use the caller's memory and cannot be
// abandoned. A launch from inside a task runs as one task.
SD_MUST_USE sd_status mrt_pool_launch(mrt_pool *pool, int tasks, mrt_task_code *code, void *context,
                                      sd_error *err);

// Waits until every task of the launch has called it. Fails if one has returned instead.
SD_MUST_USE sd_status mrt_task_barrier(const mrt_task *task, sd_error *err);

// Waits for the launch in progress, ends the threads, and splits later work `threads` ways (0: the
// default). Not from inside a task.
void mrt_pool_reset(mrt_pool *pool, int threads);
