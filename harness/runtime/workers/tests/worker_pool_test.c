// Pools whose workers behave, and a pool's life from start to shutdown.
#include <math.h>

#include "runtime/object/census.h"
#include "runtime/workers/tests/jobs.h"
#include "testing/test.h"

static const mrt_value nothing = {0};

static void check_results(mrt_worker_pool_options options) {
  SD_AUTO(mrt_worker_pool) *pool = make_pool(&options);
  // More than a socket or a pipe holds, in both directions.
  MRT_AUTO mrt_blob *large = mrt_blob_new(NULL, (1 << 20) + 5);
  for (size_t i = 0; i < large->size; i += 97) large->data[i] = (char)i;
  MRT_AUTO mrt_job *echoed = submit(pool, "echo", mrt_object_value(large), 600);
  MRT_AUTO mrt_job *refused = submit(pool, "refuse", nothing, INFINITY);
  MRT_AUTO mrt_job *unknown = submit(pool, "no such thing", nothing, INFINITY);
  sd_require(finish(unknown) == SD_NOT_FOUND && finish(refused) == SD_DENIED);
  sd_expect_text(mrt_job_error(refused)->message, "not today");
  sd_require(finish(echoed) == SD_OK);
  const mrt_blob *got = MRT_VALUE_AS(mrt_blob, mrt_job_result(echoed));
  sd_expect(got && got->size == large->size && memcmp(got->data, large->data, got->size) == 0);
}
SD_TEST(results_and_errors_come_back) { for_each_host(check_results); }

static void check_rotation(mrt_worker_pool_options options) {
  options.workers = 2;
  options.name = "a-very-long-pool-name";
  SD_AUTO(mrt_worker_pool) *pool = make_pool(&options);
  sd_error err;
  sd_require(pool);
  sd_require_ok(mrt_worker_pool_start(pool, SD_NO_DEADLINE, &err), &err);
  for (int turn = 0; turn < 2; turn++) {
    MRT_AUTO mrt_job *job = submit(pool, "name", nothing, INFINITY);
    sd_require(finish(job) == SD_OK);
    sd_expect_text(mrt_value_text(mrt_job_result(job)), turn ? "a-very-long--B" : "a-very-long--A");
  }
}
SD_TEST(named_workers_take_jobs_in_rotation) { for_each_host(check_rotation); }

static void check_restart(mrt_worker_pool_options options) {
  sd_error err;
  MRT_AUTO mrt_array *args = NULL;
  sd_require_ok(mrt_array_from((mrt_value[]){mrt_text_value("added")}, 1, &args, &err), &err);
  options.initializer = "initialize";
  options.initializer_args = args;
  options.required = (const char *[]){"added", NULL};
  SD_AUTO(mrt_worker_pool) *pool = make_pool(&options);
  pid_t first = ask_pid(pool);
  sd_require(first);
  sd_expect_int(ask_pid(pool), first);
  sd_require_ok(mrt_worker_pool_restart(pool, SD_NO_DEADLINE, &err), &err);
  sd_expect_int(board->starts, 2);
  sd_expect(wait_for_death(first));
  MRT_AUTO mrt_job *job = submit(pool, "added", nothing, INFINITY);
  sd_expect(finish(job) == SD_OK && mrt_job_result(job).integer != first);
}
SD_TEST(a_restart_initializes_new_workers) { for_each_host(check_restart); }

static void check_start_failures(mrt_worker_pool_options options) {
  static const char *const missing[] = {"pid", "missing", NULL};
  static const struct {
    const char *initializer;
    const char *const *required;
    sd_status status;
    const char *message;
  } rows[] = {{"refuse", NULL, SD_DENIED, "cannot start a worker: not today"},
              {"leave", NULL, SD_CLOSED, "exited with status 3"},
              {NULL, missing, SD_NOT_FOUND, "no function \"missing\""}};
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    options.initializer = rows[i].initializer;
    options.required = rows[i].required;
    SD_AUTO(mrt_worker_pool) *pool = make_pool(&options);
    sd_require(pool);
    sd_error err;
    if (sd_expect_status(mrt_worker_pool_start(pool, SD_NO_DEADLINE, &err), rows[i].status))
      sd_expect_contains(err.message, rows[i].message);
    MRT_AUTO mrt_job *job = submit(pool, "pid", nothing, INFINITY);
    sd_expect_status(finish(job), rows[i].status);
  }
}
SD_TEST(workers_that_cannot_start_fail_the_waiting) { for_each_host(check_start_failures); }

static void check_retirement(mrt_worker_pool_options options) {
  SD_AUTO(mrt_worker_pool) *pool = make_pool(&options);
  pid_t first = ask_pid(pool);
  MRT_AUTO mrt_job *job = submit(pool, "retire", nothing, INFINITY);
  sd_expect_status(finish(job), SD_OK);
  sd_expect(ask_pid(pool) != first);
}
SD_TEST(a_job_can_retire_its_worker) { for_each_host(check_retirement); }

static void check_shutdown(mrt_worker_pool_options options) {
  SD_AUTO(mrt_worker_pool) *pool = make_pool(&options);
  MRT_AUTO mrt_job *running = submit(pool, "hold", nothing, INFINITY);
  MRT_AUTO mrt_job *queued = submit(pool, "pid", nothing, INFINITY);
  sd_require(wait_for_notice(running, &board->worker));
  mrt_worker_pool_shutdown(pool);
  sd_expect_status(finish(running), SD_INTERRUPTED);
  sd_expect_status(finish(queued), SD_INTERRUPTED);
  sd_expect(wait_for_death(board->worker));
  mrt_job *late;
  sd_error err;
  sd_expect_status(mrt_worker_pool_submit(pool, "pid", NULL, 0, 1, &late, &err), SD_INVALID);
}
SD_TEST(shutdown_fails_what_has_not_ended) { for_each_host(check_shutdown); }

static void check_deferred_release(mrt_worker_pool_options options) {
  mrt_census_start();
  size_t live = mrt_census_count(NULL);
  mrt_worker_pool *discarded = make_pool(&options);
  pid_t worker = ask_pid(discarded);
  mrt_job *failed = submit(discarded, "refuse", nothing, INFINITY);
  sd_expect_status(finish(failed), SD_DENIED);
  mrt_release(discarded);
  mrt_release(failed);
  sd_expect(mrt_census_count(NULL) > live);
  end_pool(make_pool(&options));
  sd_expect_int(mrt_census_count(NULL), live);
  sd_expect(wait_for_death(worker));
}
SD_TEST(a_pool_that_its_job_outlives_ends_with_the_next) { for_each_host(check_deferred_release); }

SD_TEST(a_pool_needs_a_sane_number_of_workers) {
  mrt_worker_pool_options options = mrt_worker_pool_defaults();
  mrt_worker_pool *pool;
  sd_error err;
  options.workers = 0;
  sd_expect_status(mrt_worker_pool_new(&options, &pool, &err), SD_INVALID);
  options.workers = MRT_WORKERS_MAX + 1;
  sd_expect_status(mrt_worker_pool_new(&options, &pool, &err), SD_INVALID);
}
