#include "runtime/workers/pool.h"

#include <sys/eventfd.h>
#include <time.h>
#include <utlist.h>

#include "runtime/defect.h"
#include "runtime/object/fork_lock.h"
#include "runtime/threads/thread.h"
#include "runtime/workers/scheduler.h"

static const double shutdown_patience_s = 15;

struct mrt_worker_pool {
  mrt_object object;
  mrt_host *host;
  pthread_mutex_t lock; // over the scheduler and its jobs
  pthread_cond_t changed;
  mrt_scheduler *scheduler;
  atomic_bool closing;
  sd_deadline close_by;
  atomic_bool shut_down;

  bool supervised;
  pthread_t supervisor;
  int wake_fd;
  mrt_worker_pool *prev, *next; // among the supervised pools
  mrt_worker_pool *next_deferred;
};

// Pools whose supervisor runs. Exit stops them, so that none works on while the program is torn
// down. A thread is started and listed in one step, so that exit cannot miss it.
static mrt_worker_pool *supervised_pools;
// Pools that wait for their last release.
static _Atomic(mrt_worker_pool *) deferred_pools;

static void forget_parents_pools(void) {
  supervised_pools = NULL;
  deferred_pools = NULL;
}
MRT_FORK_LOCK(supervisors_lock, forget_parents_pools)

// The last release of a working pool waits for its workers and joins its supervisor, which may be
// the calling thread. So it is left for a place that can block.
static void release_without_blocking(mrt_worker_pool *pool) {
  if (pool->shut_down) {
    mrt_release(pool);
    return;
  }
  unsigned references = pool->object.references;
  while (references > 1)
    if (atomic_compare_exchange_weak(&pool->object.references, &references, references - 1)) return;
  pool->next_deferred = deferred_pools;
  while (!atomic_compare_exchange_weak(&deferred_pools, &pool->next_deferred, pool)) continue;
}

void mrt_worker_pools_collect(void) {
  for (mrt_worker_pool *pool = atomic_exchange(&deferred_pools, NULL), *next; pool; pool = next) {
    next = pool->next_deferred;
    mrt_release(pool);
  }
}

typedef bool pool_condition(const mrt_worker_pool *pool, const void *subject);

// Runs the scheduler until the condition holds. The lock is held but for the host's wait.
static bool drive(mrt_worker_pool *pool, pool_condition *holds, const void *subject,
                  sd_deadline deadline) {
  mrt_host *host = pool->host;
  for (bool late = false;;) {
    sd_deadline next = mrt_scheduler_advance(pool->scheduler);
    pthread_cond_broadcast(&pool->changed);
    if (holds(pool, subject)) return true;
    if (pool->closing) deadline = pool->close_by;
    if (late) return false;
    pthread_mutex_unlock(&pool->lock);
    mrt_host_event event = host->ops->wait(host, pool->wake_fd, sd_deadline_min(next, deadline));
    eventfd_t wakes;
    if (pool->wake_fd >= 0) eventfd_read(pool->wake_fd, &wakes);
    pthread_mutex_lock(&pool->lock);
    mrt_scheduler_handle(pool->scheduler, event);
    late = host->ops->now_ns(host) >= deadline.ns;
  }
}

static bool wait_until(mrt_worker_pool *pool, pool_condition *holds, const void *subject,
                       sd_deadline deadline) {
  if (pool->shut_down) return holds(pool, subject);
  if (!pool->supervised) return drive(pool, holds, subject, deadline);
  struct timespec limit = sd_timespec(deadline.ns);
  while (!holds(pool, subject)) {
    if (sd_deadline_is_none(deadline)) pthread_cond_wait(&pool->changed, &pool->lock);
    else if (pthread_cond_timedwait(&pool->changed, &pool->lock, &limit) != 0) break;
  }
  return holds(pool, subject);
}

static void wake_supervisor(const mrt_worker_pool *pool) {
  if (pool->supervised) eventfd_write(pool->wake_fd, 1);
}

static bool is_closed(const mrt_worker_pool *pool, const void *unused) {
  return pool->closing && !mrt_scheduler_has_workers(pool->scheduler);
}

static void *supervise(void *argument) {
  mrt_worker_pool *pool = argument;
  MRT_HOLD(&pool->lock);
  drive(pool, is_closed, NULL, SD_NO_DEADLINE);
  return NULL;
}

static sd_status start_supervisor(mrt_worker_pool *pool, sd_error *err) {
  pool->wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  if (pool->wake_fd < 0) return sd_fail_errno(err, "cannot start a pool's supervisor");
  MRT_HOLD(&supervisors_lock);
  if (MRT_DEFECT(FINALIZER_SELF_DEADLOCK)) mrt_worker_pools_collect();
  SD_TRY(mrt_thread_start(&pool->supervisor, "supervisor", supervise, pool, err));
  DL_APPEND(supervised_pools, pool);
  pool->supervised = true;
  return SD_OK;
}

static void join_supervisor(mrt_worker_pool *pool) {
  // Outside the lock, which a supervisor that is forking a worker needs.
  pthread_join(pool->supervisor, NULL);
  MRT_HOLD(&supervisors_lock);
  DL_DELETE(supervised_pools, pool);
}

// Returns whether this call is the one that closed it.
static bool begin_closing(mrt_worker_pool *pool) {
  MRT_HOLD(&pool->lock);
  if (pool->closing || !pool->scheduler) return false;
  pool->closing = true;
  pool->close_by = sd_deadline_after(pool->host->ops->now_ns(pool->host), shutdown_patience_s);
  mrt_scheduler_close(pool->scheduler);
  wake_supervisor(pool);
  if (!pool->supervised) drive(pool, is_closed, NULL, pool->close_by);
  return true;
}

void mrt_worker_pool_shutdown(mrt_worker_pool *pool) {
  if (!pool || !begin_closing(pool)) return;
  if (pool->supervised) join_supervisor(pool);
  pool->host->ops->destroy(pool->host);
  pool->shut_down = true;
}

static mrt_worker_pool *retain_a_supervised_pool(void) {
  MRT_HOLD(&supervisors_lock);
  for (mrt_worker_pool *pool = supervised_pools; pool; pool = pool->next)
    if (!pool->closing && mrt_retain_if_alive(pool)) return pool;
  return NULL;
}

static void shut_down_at_exit(void) {
  mrt_worker_pools_collect();
  for (mrt_worker_pool *pool; (pool = retain_a_supervised_pool()); mrt_release(pool))
    mrt_worker_pool_shutdown(pool);
}

static void arrange_shutdown_at_exit(void) { atexit(shut_down_at_exit); }

static void destroy_pool(mrt_object *object) {
  mrt_worker_pool *pool = (mrt_worker_pool *)object;
  mrt_worker_pool_shutdown(pool);
  if (pool->host && !pool->shut_down) pool->host->ops->destroy(pool->host);
  mrt_scheduler_free(pool->scheduler);
  sd_close(&pool->wake_fd);
  pthread_cond_destroy(&pool->changed);
  pthread_mutex_destroy(&pool->lock);
}

static const mrt_type pool_type = {.name = "pool", .destroy = destroy_pool};

mrt_worker_pool_options mrt_worker_pool_defaults(void) {
  return (mrt_worker_pool_options){.name = "worker",
                                   .workers = 1,
                                   .make_host = mrt_managed_host_new,
                                   .start_timeout_s = 60,
                                   .grace_s = 0.2,
                                   .backstop_s = 5};
}

static mrt_worker_pool *allocate_pool(void) {
  mrt_worker_pool *pool = mrt_object_new(&pool_type, sizeof *pool);
  if (!pool) return NULL;
  pool->wake_fd = -1;
  pthread_mutex_init(&pool->lock, NULL);
  pthread_condattr_t monotonic;
  pthread_condattr_init(&monotonic);
  pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
  pthread_cond_init(&pool->changed, &monotonic);
  pthread_condattr_destroy(&monotonic);
  return pool;
}

sd_status mrt_worker_pool_new(const mrt_worker_pool_options *options, mrt_worker_pool **out,
                              sd_error *err) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  *out = NULL;
  if (options->workers < 1 || options->workers > MRT_WORKERS_MAX)
    return sd_fail(err, SD_INVALID, "a pool has from 1 to %d workers, not %zu", MRT_WORKERS_MAX,
                   options->workers);
  if (!(options->drain_s >= 0 && options->grace_s >= 0 && options->backstop_s > 0))
    return sd_fail(err, SD_INVALID, "a pool's durations cannot be negative, nor its backstop 0");
  pthread_once(&once, arrange_shutdown_at_exit);
  MRT_AUTO mrt_worker_pool *pool = allocate_pool();
  if (!pool) return sd_fail(err, SD_NO_MEMORY, "out of memory making a pool");
  SD_TRY(options->make_host(&pool->host, err));
  SD_TRY(mrt_scheduler_new(options, pool->host, &pool->scheduler, err));
  if (options->supervised) SD_TRY(start_supervisor(pool, err));
  mrt_worker_pools_collect();
  *out = SD_MOVE(pool);
  return SD_OK;
}

static sd_status check_open(const mrt_worker_pool *pool, sd_error *err) {
  return pool->closing ? sd_fail(err, SD_INVALID, "the pool has been shut down") : SD_OK;
}

static bool is_filled(const mrt_worker_pool *pool, const void *unused) {
  sd_error err;
  return mrt_scheduler_filled(pool->scheduler, &err) != SD_NEED_MORE;
}

static sd_status fill(mrt_worker_pool *pool, bool fresh, sd_deadline deadline, sd_error *err) {
  MRT_HOLD(&pool->lock);
  SD_TRY(check_open(pool, err));
  mrt_scheduler_fill(pool->scheduler, fresh);
  wake_supervisor(pool);
  if (wait_until(pool, is_filled, NULL, deadline))
    return mrt_scheduler_filled(pool->scheduler, err);
  return sd_fail(err, SD_TIMEOUT, "the pool's workers are not ready yet");
}

sd_status mrt_worker_pool_start(mrt_worker_pool *pool, sd_deadline deadline, sd_error *err) {
  return fill(pool, false, deadline, err);
}

sd_status mrt_worker_pool_restart(mrt_worker_pool *pool, sd_deadline deadline, sd_error *err) {
  return fill(pool, true, deadline, err);
}

static void destroy_job(mrt_object *object) {
  mrt_job *job = (mrt_job *)object;
  sd_buffer_free(&job->request);
  mrt_value_clear(&job->result);
  release_without_blocking(job->pool);
}

static const mrt_type job_type = {.name = "job", .destroy = destroy_job};

sd_status mrt_worker_pool_submit(mrt_worker_pool *pool, const char *function, const mrt_value *args,
                                 size_t count, double timeout_s, mrt_job **out, sd_error *err) {
  *out = NULL;
  MRT_AUTO mrt_job *job = mrt_object_new(&job_type, sizeof *job);
  if (!job) return sd_fail(err, SD_NO_MEMORY, "out of memory making a job");
  job->pool = mrt_retain(pool);
  job->timeout_s = timeout_s;
  SD_TRY(mrt_request_encode(function, args, count, NULL, timeout_s, &job->request, err));
  MRT_HOLD(&pool->lock);
  SD_TRY(check_open(pool, err));
  mrt_scheduler_add(pool->scheduler, job);
  wake_supervisor(pool);
  *out = SD_MOVE(job);
  return SD_OK;
}

static bool has_ended(const mrt_worker_pool *pool, const void *job) {
  return ((const mrt_job *)job)->ended;
}

bool mrt_job_wait(mrt_job *job, sd_deadline deadline) {
  MRT_HOLD(&job->pool->lock);
  return job->ended || wait_until(job->pool, has_ended, job, deadline);
}
