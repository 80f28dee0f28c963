#include "runtime/threads/pool.h"
#include "testing/fork.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>

enum { TASKS_MAX = 8, PHASES = 5 };

// Each phase reads what a neighbour wrote in the last, which only a working barrier makes right.
typedef struct relay {
  int values[PHASES + 1][TASKS_MAX];
  int tasks;
} relay;

static sd_status pass_along(void *context, const mrt_task *task, sd_error *err) {
  relay *work = context;
  if (task->index == 0) work->tasks = task->count;
  work->values[0][task->index] = 1;
  for (int phase = 1; phase <= PHASES; phase++) {
    SD_TRY(mrt_task_barrier(task, err));
    work->values[phase][task->index] = work->values[phase - 1][(task->index + 1) % task->count] + 1;
  }
  return SD_OK;
}

// Returns how many tasks took part, or 0 if anything went wrong.
static int run_relay(mrt_pool *pool, int tasks) {
  relay work = {0};
  sd_error err;
  if (mrt_pool_launch(pool, tasks, pass_along, &work, &err) != SD_OK) return 0;
  for (int i = 0; i < work.tasks; i++)
    if (work.values[PHASES][i] != PHASES + 1) return 0;
  return work.tasks;
}

static mrt_pool *pool_of(int threads) {
  mrt_pool *pool = NULL;
  sd_error err;
  sd_expect_ok(mrt_pool_new(threads, NULL, &pool, &err), &err);
  return pool;
}

SD_TEST(a_launch_has_as_many_tasks_as_it_or_the_pool_says) {
  SD_AUTO(mrt_pool) *pool = pool_of(3);
  sd_expect_int(run_relay(pool, 0), 3);
  sd_expect_int(run_relay(pool, 1), 1);
  sd_expect_int(run_relay(pool, 5), 5);
  sd_expect_int(run_relay(pool, 0), 3);
  mrt_pool_reset(pool, 2);
  sd_expect_int(run_relay(pool, 0), 2);
  sd_error err;
  sd_expect_status(mrt_pool_launch(pool, MRT_POOL_THREADS_MAX + 1, pass_along, NULL, &err),
                   SD_INVALID);
  sd_expect_status(mrt_pool_launch(pool, -1, pass_along, NULL, &err), SD_INVALID);
}

SD_TEST(the_environment_sets_the_default_size) {
  setenv("TVM_NUM_THREADS", "3", 1);
  unsetenv("MRT_NUM_THREADS");
  sd_expect_int(mrt_pool_default_threads(), 3);
  setenv("MRT_NUM_THREADS", "100000", 1);
  sd_expect_int(mrt_pool_default_threads(), MRT_POOL_THREADS_MAX);
  setenv("MRT_NUM_THREADS", "4", 1);
  sd_expect_int(run_relay(mrt_pool_shared(), 0), 4);
  mrt_pool_reset(mrt_pool_shared(), 0);
}

static sd_status desert_barrier(void *context, const mrt_task *task, sd_error *err) {
  if (task->index == 1) return sd_fail(err, SD_FAILED, "task 1 gives up");
  return mrt_task_barrier(task, err);
}

SD_TEST(a_failed_task_frees_the_others_from_a_barrier) {
  SD_AUTO(mrt_pool) *pool = pool_of(3);
  sd_error err;
  sd_expect_status(mrt_pool_launch(pool, 0, desert_barrier, NULL, &err), SD_FAILED);
  sd_expect_text(err.message, "task 1 gives up");
  sd_expect_int(run_relay(pool, 0), 3);
}

static sd_status launch_again(void *pool, const mrt_task *task, sd_error *err) {
  if (run_relay(pool, 0) == 1 && run_relay(pool, 2) == 0) return SD_OK;
  return sd_fail(err, SD_FAILED, "a nested launch had more than one task");
}

SD_TEST(a_nested_launch_runs_as_one_task) {
  SD_AUTO(mrt_pool) *pool = pool_of(2);
  sd_error err;
  sd_expect_ok(mrt_pool_launch(pool, 0, launch_again, pool, &err), &err);
}

static void *launch_and_reset(void *pool) {
  for (int i = 0; i < 4; i++) {
    if (run_relay(pool, 2) != 2) return NULL;
    mrt_pool_reset(pool, 2);
  }
  return pool;
}

SD_TEST(threads_take_turns_with_one_pool) {
  SD_AUTO(mrt_pool) *pool = pool_of(2);
  pthread_t other;
  pthread_create(&other, NULL, launch_and_reset, pool);
  sd_expect(launch_and_reset(pool));
  void *succeeded = NULL;
  pthread_join(other, &succeeded);
  sd_expect(succeeded);
}

static bool child_launches(void *pool) {
  int tasks = SD_CHILD_MAY_START_THREADS ? 2 : 1;
  return run_relay(pool, tasks) == tasks;
}

static bool child_frees(void *pool) {
  mrt_pool_free(pool);
  return true;
}

SD_TEST(a_forked_child_gets_threads_of_its_own) {
  SD_AUTO(mrt_pool) *pool = pool_of(2);
  sd_expect_int(run_relay(pool, 0), 2);
  sd_expect_in_child(child_launches, pool);
  sd_expect_in_child(child_frees, pool);
  sd_expect_int(run_relay(pool, 0), 2);
}

typedef struct held_launch {
  mrt_pool *pool;
  sem_t began, may_end;
} held_launch;

static sd_status hold_task(void *context, const mrt_task *task, sd_error *err) {
  held_launch *held = context;
  if (task->index > 0) return SD_OK;
  sem_post(&held->began);
  sem_wait(&held->may_end);
  return SD_OK;
}

static void *hold_launch(void *context) {
  held_launch *held = context;
  sd_error err;
  return mrt_pool_launch(held->pool, 0, hold_task, held, &err) == SD_OK ? held : NULL;
}

SD_TEST(a_fork_during_another_threads_launch_leaves_the_pool_usable) {
  SD_AUTO(mrt_pool) *pool = pool_of(2);
  sd_expect_int(run_relay(pool, 0), 2);
  held_launch held = {.pool = pool};
  sem_init(&held.began, 0, 0);
  sem_init(&held.may_end, 0, 0);
  pthread_t launcher;
  pthread_create(&launcher, NULL, hold_launch, &held);
  sem_wait(&held.began);
  sd_expect_in_child(child_launches, pool);
  sem_post(&held.may_end);
  void *succeeded = NULL;
  pthread_join(launcher, &succeeded);
  sd_expect(succeeded);
}
