#include "runtime/threads/pool.h"

#include "base/spawn.h"
#include "runtime/defect.h"
#include "runtime/object/fork_lock.h"
#include "runtime/threads/thread.h"

#include <assert.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>
#include <utlist.h>

// A timing loop launches again within microseconds, and waking a sleeper takes tens of them. So an
// idle member polls for about 50 us before it sleeps, and a launch polls before it yields.
enum { POLLS_BEFORE_SLEEP = 20000, POLLS_BEFORE_YIELD = 4000, CACHE_LINE = 64 };

// Lives on the launcher's stack: no member may touch it after counting its task as finished.
typedef struct mrt_launch {
  const mrt_pool_hooks *hooks;
  mrt_task_code *code;
  void *context;
  int count;
  atomic_int finished;
  atomic_int arrived; // at the current barrier
  atomic_uint barriers_passed;
  atomic_flag failure_claimed;
  sd_status status;
  sd_error *err;
} mrt_launch;

// Holds at most one order, since launches take turns.
typedef struct queue {
  _Alignas(CACHE_LINE) mrt_launch *launch;
  const mrt_pool_hooks *hooks;
  int member;
  atomic_bool stopping;
  sem_t posted;
} queue;

struct mrt_pool {
  pthread_mutex_t turn; // held for a whole launch or reset
  mrt_pool_hooks hooks;
  int threads;        // 0 until the default has been read
  atomic_int members; // started, and numbered from 1
  bool forked;        // the members were left behind in the parent
  queue *queues[MRT_POOL_THREADS_MAX];
  pthread_t ids[MRT_POOL_THREADS_MAX];
  mrt_pool *prev, *next;
};

static mrt_pool shared_pool = {.turn = PTHREAD_MUTEX_INITIALIZER, .prev = &shared_pool};
static mrt_pool *pools = &shared_pool;
static _Thread_local bool inside_task;

// Another thread may have been in the middle of a launch, and will never give up its turn.
static void notice_fork(void) {
  if (MRT_DEFECT(FORK_THREAD_POOL)) return;
  for (mrt_pool *pool = pools; pool; pool = pool->next) {
    pthread_mutex_init(&pool->turn, NULL);
    pool->forked = true;
  }
}

MRT_FORK_LOCK(pools_lock, notice_fork)

static void reach(const mrt_pool_hooks *hooks, mrt_pool_point point, int member) {
  if (hooks->reached) hooks->reached(hooks->context, point, member);
}

static void spin_once(const mrt_launch *launch, int member, unsigned *polls) {
  reach(launch->hooks, MRT_POOL_SPIN, member);
  if (*polls < POLLS_BEFORE_YIELD) ++*polls;
  else sched_yield();
}

static void run_task(mrt_launch *launch, int index) {
  const mrt_pool_hooks *hooks = launch->hooks;
  bool was_inside = inside_task;
  inside_task = true;
  sd_error err;
  sd_status status = launch->code(launch->context, &(mrt_task){launch, index, launch->count}, &err);
  inside_task = was_inside;
  if (status != SD_OK && !atomic_flag_test_and_set(&launch->failure_claimed)) {
    launch->status = status;
    *launch->err = err;
  }
  atomic_fetch_add(&launch->finished, 1);
  reach(hooks, MRT_POOL_DONE, index);
}

sd_status mrt_task_barrier(const mrt_task *task, sd_error *err) {
  mrt_launch *launch = task->launch;
  unsigned passed = atomic_load(&launch->barriers_passed);
  // Once a task has returned, the count of arrivals includes some that gave up.
  if (atomic_load(&launch->finished) == 0) {
    if (atomic_fetch_add(&launch->arrived, 1) + 1 == launch->count) {
      atomic_store(&launch->arrived, 0);
      atomic_fetch_add(&launch->barriers_passed, 1);
    }
    reach(launch->hooks, MRT_POOL_ARRIVED, task->index);
  }
  for (unsigned polls = 0;; spin_once(launch, task->index, &polls)) {
    bool abandoned = atomic_load(&launch->finished) > 0; // first: it may have passed, then returned
    if (atomic_load(&launch->barriers_passed) != passed) return SD_OK;
    if (abandoned)
      return sd_fail(err, SD_INVALID, "task %d waits at a barrier that another task never reached",
                     task->index);
  }
}

// Returns the next launch, or NULL for the order to stop.
static mrt_launch *next_launch(queue *mine) {
  if (atomic_load(&mine->stopping)) return NULL;
  int polls = 0;
  while (polls < POLLS_BEFORE_SLEEP && sem_trywait(&mine->posted) != 0) polls++;
  if (polls == POLLS_BEFORE_SLEEP)
    while (sem_wait(&mine->posted) != 0) continue;
  return atomic_load(&mine->stopping) ? NULL : mine->launch;
}

static void *serve_queue(void *argument) {
  queue *mine = argument;
  const mrt_pool_hooks *hooks = mine->hooks;
  int member = mine->member;
  for (;;) {
    reach(hooks, MRT_POOL_LOOK, member);
    mrt_launch *launch = next_launch(mine);
    if (!launch) break;
    run_task(launch, member);
  }
  reach(hooks, MRT_POOL_EXIT, member);
  return NULL;
}

static sd_status start_member(mrt_pool *pool, sd_error *err) {
  int member = pool->members + 1;
  queue *added = aligned_alloc(CACHE_LINE, sizeof *added);
  if (!added) return sd_fail(err, SD_NO_MEMORY, "out of memory starting a pool thread");
  *added = (queue){.hooks = &pool->hooks, .member = member};
  sem_init(&added->posted, 0, 0);
  sd_status status = mrt_thread_start(&pool->ids[member], "mrt-pool", serve_queue, added, err);
  if (status != SD_OK) {
    free(added);
    return status;
  }
  pool->queues[member] = added;
  pool->members = member;
  reach(&pool->hooks, MRT_POOL_STARTED, member);
  return SD_OK;
}

static void post(mrt_pool *pool, int member) {
  sem_post(&pool->queues[member]->posted);
  reach(&pool->hooks, MRT_POOL_POSTED, member);
}

// Each queue is dropped before it is freed, so that a fork at any moment finds none that dangles.
static void free_queues(mrt_pool *pool) {
  while (pool->members > 0) free(pool->queues[pool->members--]);
}

static void forget_members_lost_in_fork(mrt_pool *pool) {
  if (pool->forked) free_queues(pool);
  pool->forked = false;
}

static void stop_members(mrt_pool *pool) {
  forget_members_lost_in_fork(pool);
  int members = pool->members;
  for (int member = 1; member <= members; member++) {
    atomic_store(&pool->queues[member]->stopping, true);
    post(pool, member);
  }
  if (MRT_DEFECT(POOL_RESET_FREES_QUEUES)) free_queues(pool);
  for (int member = 1; member <= members; member++) {
    reach(&pool->hooks, MRT_POOL_JOIN, member);
    pthread_join(pool->ids[member], NULL);
  }
  free_queues(pool);
}

static sd_status launch_on_members(mrt_pool *pool, mrt_launch *launch, sd_error *err) {
  MRT_HOLD(&pool->turn);
  forget_members_lost_in_fork(pool);
  if (pool->threads == 0) pool->threads = mrt_pool_default_threads();
  if (launch->count == 0) launch->count = pool->threads;
  while (pool->members < launch->count - 1) SD_TRY(start_member(pool, err));
  for (int member = 1; member < launch->count; member++) {
    pool->queues[member]->launch = launch;
    post(pool, member);
  }
  run_task(launch, 0);
  for (unsigned polls = 0; atomic_load(&launch->finished) < launch->count;)
    spin_once(launch, 0, &polls);
  return launch->status;
}

sd_status mrt_pool_launch(mrt_pool *pool, int tasks, mrt_task_code *code, void *context,
                          sd_error *err) {
  static const mrt_pool_hooks no_hooks;
  if (tasks < 0 || tasks > MRT_POOL_THREADS_MAX)
    return sd_fail(err, SD_INVALID, "a launch has at most %d tasks, not %d", MRT_POOL_THREADS_MAX,
                   tasks);
  mrt_launch launch = {
      .hooks = &pool->hooks, .code = code, .context = context, .count = tasks, .err = err};
  if (!inside_task) return launch_on_members(pool, &launch, err);
  if (tasks > 1)
    return sd_fail(err, SD_INVALID, "a launch from inside a task cannot have %d tasks; ask for 0",
                   tasks);
  launch.hooks = &no_hooks;
  launch.count = 1;
  run_task(&launch, 0);
  return launch.status;
}

static int clamp_threads(long threads) {
  if (threads < 0) return 0;
  return threads < MRT_POOL_THREADS_MAX ? (int)threads : MRT_POOL_THREADS_MAX;
}

int mrt_pool_default_threads(void) {
  static const char *const variables[] = {"MRT_NUM_THREADS", "TVM_NUM_THREADS"};
  for (size_t i = 0; i < SD_COUNT(variables); i++) {
    const char *text = getenv(variables[i]);
    int threads = text ? clamp_threads(strtol(text, NULL, 10)) : 0;
    if (threads > 0) return threads;
  }
  return clamp_threads(sd_processor_count());
}

void mrt_pool_reset(mrt_pool *pool, int threads) {
  assert(!inside_task);
  MRT_HOLD(&pool->turn);
  stop_members(pool);
  pool->threads = clamp_threads(threads);
}

sd_status mrt_pool_new(int threads, const mrt_pool_hooks *hooks, mrt_pool **out, sd_error *err) {
  mrt_pool *pool = calloc(1, sizeof *pool);
  *out = pool;
  if (!pool) return sd_fail(err, SD_NO_MEMORY, "out of memory making a thread pool");
  pthread_mutex_init(&pool->turn, NULL);
  pool->threads = clamp_threads(threads);
  if (hooks) pool->hooks = *hooks;
  MRT_HOLD(&pools_lock);
  DL_APPEND(pools, pool);
  return SD_OK;
}

void mrt_pool_free(mrt_pool *pool) {
  if (!pool) return;
  mrt_pool_reset(pool, 0);
  pthread_mutex_lock(&pools_lock);
  DL_DELETE(pools, pool);
  pthread_mutex_unlock(&pools_lock);
  pthread_mutex_destroy(&pool->turn);
  free(pool);
}

mrt_pool *mrt_pool_shared(void) { return &shared_pool; }

// Leaves leak checkers nothing to report. An exit during a launch must not wait for it.
__attribute__((destructor)) static void stop_shared_pool(void) {
  if (pthread_mutex_trylock(&shared_pool.turn) != 0) return;
  stop_members(&shared_pool);
  pthread_mutex_unlock(&shared_pool.turn);
}
