#include "runtime/workers/worker_process.h"

#include <errno.h>
#include <math.h>
#include <semaphore.h>
#include <time.h>

#include "base/io.h"
#include "base/text.h"
#include "runtime/defect.h"
#include "runtime/threads/thread.h"
#include "runtime/workers/worker.h"

typedef struct timed_run {
  mrt_worker *worker;
  mrt_run run;
  sd_deadline deadline;
  sem_t ended;
} timed_run;

static void send_to_pool(void *channel, sd_bytes bytes) {
  sd_error err;
  // With the pool gone, nobody is left to tell or to work for.
  if (sd_write_all(*(int *)channel, bytes.data, bytes.size, SD_NO_DEADLINE, &err) != SD_OK)
    _exit(1);
}

static void *job_thread(void *argument) {
  timed_run *timed = argument;
  mrt_worker_execute(timed->worker, timed->run, timed->deadline);
  sem_post(&timed->ended);
  return NULL;
}

static bool ends_in_time(timed_run *timed) {
  struct timespec limit = sd_timespec(timed->deadline.ns);
  return TEMP_FAILURE_RETRY(sem_clockwait(&timed->ended, CLOCK_MONOTONIC, &limit)) == 0;
}

// The job gets a thread of its own, and this one is its timer.
static sd_status execute_with_timer(mrt_worker *worker, mrt_run run, sd_error *err) {
  SD_AUTO_FREE timed_run *timed = malloc(sizeof *timed);
  if (!timed) return sd_fail(err, SD_NO_MEMORY, "out of memory starting a job");
  *timed = (timed_run){.worker = worker, .run = run, .deadline = sd_deadline_in(run.timeout_s)};
  sem_init(&timed->ended, 0, 0);
  pthread_t thread;
  SD_TRY(mrt_thread_start(&thread, "job", job_thread, timed, err));
  if (!ends_in_time(timed)) {
    mrt_worker_time_out(worker, run);
    if (MRT_DEFECT(TIMED_OUT_RUN_OVERLAPS) && SD_MOVE(timed)) return SD_OK;
  }
  pthread_join(thread, NULL);
  sem_destroy(&timed->ended);
  return SD_OK;
}

static sd_status wait_for_job(mrt_worker *worker, int channel, mrt_run *run, sd_error *err) {
  for (;;) {
    sd_status status = mrt_worker_next_run(worker, run, err);
    if (status != SD_NEED_MORE) return status;
    uint8_t chunk[1 << 16];
    size_t got;
    SD_TRY(sd_read_some(channel, chunk, sizeof chunk, SD_NO_DEADLINE, &got, err));
    SD_TRY(mrt_worker_receive(worker, (sd_bytes){chunk, got}, err));
  }
}

static sd_status run_jobs(mrt_worker *worker, int channel, sd_error *err) {
  for (;;) {
    mrt_run run;
    SD_TRY(wait_for_job(worker, channel, &run, err));
    if (isinf(run.timeout_s)) mrt_worker_execute(worker, run, SD_NO_DEADLINE);
    else SD_TRY(execute_with_timer(worker, run, err));
    fflush(stdout); // what a job printed would be lost if this process were killed later
  }
}

int mrt_worker_main(int channel) {
  sd_error err;
  mrt_worker *worker = mrt_worker_new(send_to_pool, &channel);
  if (!worker) return 1;
  sd_status status = run_jobs(worker, channel, &err);
  mrt_worker_free(worker);
  if (status == SD_CLOSED) return 0;
  sd_print_error("mrt worker", &err);
  return 1;
}
