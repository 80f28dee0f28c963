// Links: mrt
// Sources: fuzz/targets/common/*.c fuzz/targets/tuning/memory_host.c
// Wraps: malloc calloc realloc reallocarray strdup posix_memalign aligned_alloc
// A task in which one allocation fails. It must end cleanly, and leave nothing behind.
#include <errno.h>

#include "fuzz/targets/common/files.h"
#include "fuzz/targets/common/values.h"
#include "fuzz/targets/tuning/memory_host.h"
#include "runtime/device/memory.h"
#include "runtime/kernel/contest.h"
#include "runtime/measure/build_job.h"
#include "runtime/measure/builder.h"
#include "runtime/measure/run_job.h"
#include "runtime/measure/tuning/problem.h"
#include "runtime/rpc/client/session.h"
#include "runtime/rpc/sim/world.h"
#include "runtime/threads/pool.h"
#include "runtime/workers/worker.h"

static _Thread_local size_t countdown; // the allocation that takes it to 0 fails

static bool fails(void) { return countdown && --countdown == 0; }

#define WRAP(type, name, failure, parameters, arguments)                                           \
  type __real_##name parameters;                                                                   \
  type __wrap_##name parameters;                                                                   \
  type __wrap_##name parameters { return fails() ? (failure) : __real_##name arguments; }

// clang-format off
WRAP(void *, malloc, NULL, (size_t n), (n))
WRAP(void *, calloc, NULL, (size_t n, size_t m), (n, m))
WRAP(void *, realloc, NULL, (void *p, size_t n), (p, n))
WRAP(void *, reallocarray, NULL, (void *p, size_t n, size_t m), (p, n, m))
WRAP(char *, strdup, NULL, (const char *s), (s))
WRAP(int, posix_memalign, ENOMEM, (void **p, size_t a, size_t n), (p, a, n))
WRAP(void *, aligned_alloc, NULL, (size_t a, size_t n), (a, n))
// clang-format on

static const mrt_layout layout = {{kDLFloat, 32, 1}, 1, (const int64_t[]){2}};
static sd_buffer library;

static sd_status time_on_a_stream(sd_error *err) {
  MRT_AUTO mrt_module *module = NULL;
  MRT_AUTO mrt_stream *stream = NULL;
  MRT_AUTO mrt_function *kernel = NULL;
  SD_TRY(load_content(0, sd_buffer_bytes(&library), MRT_CPU, &module, err));
  SD_TRY(mrt_module_function(module, "main", SD_NO_DEADLINE, &kernel, err));
  SD_TRY(mrt_stream_new(MRT_CPU, &stream, err));
  SD_TRY(mrt_stream_set(MRT_CPU, stream, err));
  SD_TRY(mrt_call(kernel, (mrt_value[]){mrt_text_value("queued")}, 1, SD_NO_DEADLINE, NULL, err));
  mrt_contest contest = {MRT_CPU, &layout, 1, {.number = 1, .repeat = 1, .flush_bytes = 8}};
  mrt_entrant entrant = {.name = "main", .function = kernel}, *winner = NULL;
  return mrt_contest_run(&contest, &entrant, 1, SD_NO_DEADLINE, &winner, err);
}

static sd_status do_nothing(void *context, const mrt_task *task, sd_error *err) { return SD_OK; }

static sd_status launch_tasks(sd_error *err) {
  mrt_pool *pool = NULL;
  SD_TRY(mrt_pool_new(2, NULL, &pool, err));
  sd_status status = mrt_pool_launch(pool, 2, do_nothing, NULL, err);
  mrt_pool_free(pool);
  return status;
}

// The workers in memory cannot do without an allocation, so no job gets to one.
static sd_status prepare_search(sd_error *err) {
  MRT_AUTO_PROBLEM problem = {0};
  SD_TRY(mrt_problem_matmul(&problem, kDLCPU, 1, err));
  mrt_builder_options building = mrt_builder_defaults();
  mrt_runner_options running = mrt_runner_defaults();
  building.compiler = NULL;
  building.pool.workers = 1;
  building.pool.make_host = running.pool.make_host = memory_host_new;
  running.pool.supervised = false;
  running.load_function = "load";
  running.arguments = problem.arguments;
  running.argument_count = problem.argument_count;
  SD_AUTO(mrt_builder) *builder = NULL;
  SD_AUTO(mrt_runner) *runner = NULL;
  MRT_AUTO mrt_job *job = NULL;
  SD_TRY(mrt_builder_new(&building, &builder, err));
  SD_TRY(mrt_runner_new(&running, &runner, err));
  mrt_worker_free(mrt_worker_new(NULL, NULL));
  return mrt_runner_ask_device_name(runner, &job, err);
}

static sd_status call_server(mrt_world *world, sd_error *err) {
  mrt_machine *tracker = NULL, *server = NULL;
  SD_TRY(mrt_world_add_tracker(world, 0, &tracker, err));
  SD_TRY(mrt_world_add_server(
      world, (mrt_server_options){.key = "board", .tracker = &tracker->address}, &server, err));
  mrt_session_options options = {"board", .transport = mrt_world_transport(world)};
  MRT_AUTO mrt_session *session = NULL;
  MRT_AUTO mrt_tensor *tensor = NULL;
  MRT_AUTO mrt_function *evaluator = NULL;
  SD_TRY(mrt_session_request(&tracker->address, &options, SD_NO_DEADLINE, &session, err));
  SD_TRY(mrt_session_tensor_new(session, MRT_CPU, layout, SD_NO_DEADLINE, &tensor, err));
  SD_TRY(mrt_session_time_evaluator(session, NULL, "echo", MRT_CPU, MRT_TIMING_DEFAULT, NULL,
                                    SD_NO_DEADLINE, &evaluator, err));
  const mrt_value argument = mrt_object_value(tensor);
  SD_TRY(mrt_session_call(session, "echo", &argument, 1, SD_NO_DEADLINE, NULL, err));
  return mrt_call(evaluator, &argument, 1, SD_NO_DEADLINE, NULL, err);
}

static sd_status time_remotely(sd_error *err) {
  mrt_world *world = mrt_world_new();
  if (!world) return sd_fail(err, SD_NO_MEMORY, "out of memory");
  sd_status status = call_server(world, err);
  SD_FUZZ_REQUIRE(!mrt_world_got_stuck(world), "no-recovery", "a client waits for ever");
  mrt_world_free(world);
  return status;
}

static void run(sd_fuzz_input *input) {
  static const struct {
    const char *name;
    sd_status (*run)(sd_error *err);
  } tasks[] = {{"timing a kernel on a stream", time_on_a_stream},
               {"launching tasks", launch_tasks},
               {"preparing a search", prepare_search},
               {"timing through a tracker", time_remotely}};
  size_t task = sd_fuzz_below(input, SD_COUNT(tasks)), failing = sd_fuzz_byte(input);
  SD_FUZZ_STEP("fail allocation %zu (0: none) of %s", failing, tasks[task].name);
  sd_error err = {0};
  countdown = failing;
  sd_status status = tasks[task].run(&err);
  bool has_failed = failing && !countdown;
  countdown = 0;
  SD_FUZZ_REQUIRE(status == SD_OK || (has_failed && *err.message), "wrong-result",
                  "a task failed with no cause, or no message: %s", err.message);
  // The next input must not depend on the stream that this one chose.
  SD_FUZZ_REQUIRE_OK(mrt_stream_set(MRT_CPU, NULL, &err), &err);
}

// What the tasks would register is there from the start, so that no count of objects rises.
static void set_up(void) {
  compile_kernel("int __tvm_ffi_main(void) { return 0; }\n", COMPILE_LIBRARY, &library);
  register_code("echo", echo);
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_register_build_jobs(&err), &err);
  SD_FUZZ_REQUIRE_OK(mrt_register_run_jobs(&err), &err);
}

SD_FUZZ_TARGET(.summary = "streams, pools, runners and servers, with one allocation failing",
               .is_sequence = true, .input_bytes_max = 2, .set_up = set_up, .run = run);
