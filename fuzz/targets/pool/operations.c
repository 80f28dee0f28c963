#include "fuzz/targets/pool/operations.h"

enum { BARRIERS_MAX = 2 };

// The schedule runs one task at a time, so plain counters are enough.
typedef struct job {
  mrt_pool *pool;
  int tasks;
  int barriers;
  int failing_task;  // none if it is `tasks` or more
  int failing_phase; // how many barriers that task passes first
  bool nests;
  int starts[THREADS_MAX];
  int arrivals[BARRIERS_MAX];
  int running;
} job;

static sd_status inner_task(void *runs, const mrt_task *task, sd_error *err) {
  *(int *)runs += task->count;
  return mrt_task_barrier(task, err);
}

static sd_status run_phases(job *work, const mrt_task *task, sd_error *err) {
  for (int phase = 0;; phase++) {
    if (task->index == work->failing_task && phase == work->failing_phase)
      return sd_fail(err, SD_FAILED, "as planned");
    if (phase == work->barriers) return SD_OK;
    work->arrivals[phase]++;
    sd_status status = mrt_task_barrier(task, err);
    SD_FUZZ_REQUIRE((status == SD_OK) == (work->arrivals[phase] == work->tasks), "wrong-result",
                    "a barrier that %d of %d tasks reached ended as %s", work->arrivals[phase],
                    work->tasks, sd_status_name(status));
    SD_TRY(status);
  }
}

static sd_status outer_task(void *context, const mrt_task *task, sd_error *err) {
  job *work = context;
  SD_FUZZ_REQUIRE(task->count == work->tasks && task->index < work->tasks, "wrong-result",
                  "task %d of %d ran in a launch of %d", task->index, task->count, work->tasks);
  work->starts[task->index]++;
  work->running++;
  if (work->nests) {
    int runs = 0;
    SD_FUZZ_REQUIRE_OK(mrt_pool_launch(work->pool, 0, inner_task, &runs, err), err);
    SD_FUZZ_REQUIRE(runs == 1, "wrong-result", "a nested launch did not run as one task");
  }
  sd_status status = run_phases(work, task, err);
  work->running--;
  return status;
}

void launch(void *state, sd_fuzz_input *input) {
  world *w = state;
  int asked = (int)sd_fuzz_below(input, THREADS_MAX + 1);
  job work = {.pool = w->pool, .tasks = asked > 0 ? asked : w->threads};
  work.barriers = (int)sd_fuzz_below(input, BARRIERS_MAX + 1);
  work.failing_task = 2 * THREADS_MAX - 1 - (int)sd_fuzz_below(input, 2 * THREADS_MAX);
  work.failing_phase = (int)sd_fuzz_below(input, (size_t)work.barriers + 1);
  work.nests = sd_fuzz_flag(input);
  bool fails = work.failing_task < work.tasks;
  SD_FUZZ_STEP("launch %d tasks with %d barriers%s%s", work.tasks, work.barriers,
               fails ? ", one of which fails" : "", work.nests ? ", each launching again" : "");
  sd_error err;
  sd_status status = mrt_pool_launch(w->pool, asked, outer_task, &work, &err);
  SD_FUZZ_REQUIRE(work.running == 0, "wrong-result", "a launch returned while a task ran");
  SD_FUZZ_REQUIRE(status == (fails ? SD_FAILED : SD_OK), "wrong-result", "a launch ended as %s",
                  sd_status_name(status));
  for (int i = 0; i < work.tasks; i++)
    SD_FUZZ_REQUIRE(work.starts[i] == 1, "wrong-result", "a task ran %d times", work.starts[i]);
}

static int read_threads(sd_fuzz_input *input) { return 1 + (int)sd_fuzz_below(input, THREADS_MAX); }

void reset(void *state, sd_fuzz_input *input) {
  world *w = state;
  w->threads = read_threads(input);
  SD_FUZZ_STEP("reset the pool to %d threads", w->threads);
  mrt_pool_reset(w->pool, w->threads);
  SD_FUZZ_REQUIRE(schedule_members() == 0, "thread-growth", "%d threads outlived a reset",
                  schedule_members());
}

void run_on_pool(const sd_fuzz_program *program, sd_fuzz_input *input) {
  world w = {.threads = read_threads(input)};
  mrt_pool_hooks hooks = schedule_start(input);
  SD_FUZZ_STEP("make a pool of %d threads", w.threads);
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_pool_new(w.threads, &hooks, &w.pool, &err), &err);
  sd_fuzz_run_program(program, &w, input);
  SD_FUZZ_STEP("free the pool");
  mrt_pool_free(w.pool);
}
