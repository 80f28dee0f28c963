// Jobs that die, hang or misbehave, and processes that are killed from outside.
#include <math.h>
#include <signal.h>
#include <sys/wait.h>

#include "base/spawn.h"
#include "runtime/workers/tests/jobs.h"
#include "testing/test.h"

static const mrt_value nothing = {0};

static void check_bad_jobs(mrt_worker_pool_options options) {
  static const struct {
    const char *function;
    double timeout_s;
    sd_status status;
    const char *message;
  } rows[] = {{"leave", INFINITY, SD_CLOSED, "the worker exited with status 3"},
              {"fork_and_leave", INFINITY, SD_CLOSED, "the worker exited with status 3"},
              {"babble", INFINITY, SD_PROTOCOL, "cannot understand the worker"},
              {"hold", 0.02, SD_TIMEOUT, "no result within 0.02 s"},
              {"freeze", 0.02, SD_TIMEOUT, "no result within 0.02 s"}};
  options.backstop_s = 0.05;
  SD_AUTO(mrt_worker_pool) *pool = make_pool(&options);
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    MRT_AUTO mrt_job *bad = submit(pool, rows[i].function, nothing, rows[i].timeout_s);
    MRT_AUTO mrt_job *next = submit(pool, "pid", nothing, INFINITY);
    if (sd_expect_status(finish(bad), rows[i].status))
      sd_expect_contains(mrt_job_error(bad)->message, rows[i].message);
    sd_expect_status(finish(next), SD_OK);
  }
}
SD_TEST(a_bad_job_fails_alone) { for_each_host(check_bad_jobs); }

static void check_family(mrt_worker_pool_options options) {
  for (int dies = 0; dies < 2; dies++) {
    board->child = 0;
    SD_AUTO(mrt_worker_pool) *pool = make_pool(&options);
    MRT_AUTO mrt_job *job = submit(pool, "start_child", mrt_int_value(dies), INFINITY);
    sd_require(wait_for_notice(job, &board->child));
    if (dies) sd_expect_status(finish(job), SD_CLOSED);
    else mrt_worker_pool_shutdown(pool);
    sd_expect(wait_for_death(board->child));
  }
}
SD_TEST(a_child_that_ignores_sigterm_goes_with_its_worker) { for_each_host(check_family); }

static void check_drain(mrt_worker_pool_options options) {
  options.drain_s = INFINITY;
  SD_AUTO(mrt_worker_pool) *pool = make_pool(&options);
  MRT_AUTO mrt_job *late = submit(pool, "hold", nothing, 0.01);
  MRT_AUTO mrt_job *next = submit(pool, "pid", nothing, INFINITY);
  sd_require(finish(late) == SD_TIMEOUT && wait_for_notice(next, &board->worker));
  sd_expect(!mrt_job_wait(next, sd_deadline_in(0.03)));
  board->let_go = true;
  sd_require(finish(next) == SD_OK);
  sd_expect_int(mrt_job_result(next).integer, board->worker);
}
SD_TEST(a_timeout_is_told_at_once_but_the_next_job_waits) { for_each_host(check_drain); }

static void check_retry(mrt_worker_pool_options options) {
  for (int retries = 0; retries < 2; retries++) {
    options.retry_after_death = retries;
    SD_AUTO(mrt_worker_pool) *pool = make_pool(&options);
    MRT_AUTO mrt_job *culprit = submit(pool, "damage", nothing, INFINITY);
    MRT_AUTO mrt_job *victim = submit(pool, "leave_if_damaged", nothing, INFINITY);
    sd_expect_status(finish(victim), retries ? SD_OK : SD_CLOSED);
    board->starts = 0;
    MRT_AUTO mrt_job *fatal = submit(pool, "leave", nothing, INFINITY);
    sd_expect_status(finish(fatal), SD_CLOSED);
    sd_expect_int(board->starts, 1 + retries);
  }
}
SD_TEST(a_death_that_an_earlier_job_caused_is_forgiven) { for_each_host(check_retry); }

static void check_idle_death(mrt_worker_pool_options options) {
  SD_AUTO(mrt_worker_pool) *pool = make_pool(&options);
  pid_t first = ask_pid(pool);
  sd_require(first && kill(first, SIGKILL) == 0 && wait_for_death(first));
  pid_t second = ask_pid(pool);
  sd_expect(second && second != first);
}
SD_TEST(a_worker_that_dies_idle_costs_no_job) { for_each_host(check_idle_death); }

static void check_manager_death(mrt_worker_pool_options options) {
  // ThreadSanitizer cannot follow the new manager's fork from a supervisor.
  if (options.make_host != mrt_managed_host_new || options.supervised) return;
  SD_AUTO(mrt_worker_pool) *pool = make_pool(&options);
  MRT_AUTO mrt_job *job = submit(pool, "start_child", mrt_int_value(0), INFINITY);
  MRT_AUTO mrt_job *queued = submit(pool, "pid", nothing, INFINITY);
  sd_require(wait_for_notice(job, &board->worker) && kill(board->parent, SIGKILL) == 0);
  if (sd_expect_status(finish(job), SD_CLOSED))
    sd_expect_text(mrt_job_error(job)->message, "the pool's manager was killed by SIGKILL");
  sd_expect(wait_for_death(board->worker) && wait_for_death(board->child));
  sd_expect_status(finish(queued), SD_OK);
}
SD_TEST(a_dead_manager_fails_running_jobs_and_is_replaced) { for_each_host(check_manager_death); }

static void check_manager_stop(mrt_worker_pool_options options) {
  if (options.make_host != mrt_managed_host_new) return;
  options.backstop_s = 0.05;
  SD_AUTO(mrt_worker_pool) *pool = make_pool(&options);
  // The stop may hold back the worker's "ready", which is awaited as long as its job would be.
  MRT_AUTO mrt_job *first = submit(pool, "hold", nothing, sd_test_seconds(3));
  sd_require(wait_for_notice(first, &board->worker));
  board->let_go = true;
  sd_require(finish(first) == SD_OK);
  // A supervisor that is still awake may see the stop first, and undo it.
  for (siginfo_t info = {0}; info.si_code != CLD_STOPPED;) {
    sd_require(kill(board->parent, SIGSTOP) == 0);
    sd_require(waitid(P_PID, (id_t)board->parent, &info, WSTOPPED | WCONTINUED | WNOWAIT) == 0);
  }
  board->let_go = false;
  MRT_AUTO mrt_job *late = submit(pool, "hold", nothing, 0.02);
  MRT_AUTO mrt_job *next = submit(pool, "pid", nothing, INFINITY);
  sd_expect_status(finish(late), SD_TIMEOUT);
  sd_expect_status(finish(next), SD_OK);
}
SD_TEST(a_stopped_manager_is_continued) { for_each_host(check_manager_stop); }

static void check_owner_death(mrt_worker_pool_options options) {
  pid_t owner = fork();
  if (owner == 0)
    _exit((int)finish(submit(make_pool(&options), "start_child", mrt_int_value(0), 600)));
  sd_deadline limit = sd_deadline_in(sd_test_seconds(30));
  while (!board->worker && !sd_deadline_passed(limit)) sd_sleep_until(sd_deadline_in(0.002));
  sd_kill_child(owner);
  sd_require(board->worker);
  sd_expect(wait_for_death(board->worker) && wait_for_death(board->child));
  sd_expect(wait_for_death(board->parent));
}
SD_TEST(nothing_outlives_an_owner_that_is_killed) { for_each_host(check_owner_death); }
