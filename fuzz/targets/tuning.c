// Links: mrt
// Sources: fuzz/targets/tuning/*.c
// A builder, a local runner and an RPC runner, with a tracker and servers, all in memory.
#include <math.h>
#include <stdio.h>

#include "fuzz/support/target.h"
#include "fuzz/targets/tuning/candidates.h"
#include "fuzz/targets/tuning/memory_host.h"
#include "runtime/measure/builder.h"
#include "runtime/object/census.h"
#include "runtime/rpc/client/session.h"
#include "runtime/rpc/sim/world.h"

enum { BATCH_MAX = 3, SERVERS_MAX = 2, GROWTH_ROUNDS = 4 };
typedef enum part { BUILDER, LOCAL_RUNNER, REMOTE_RUNNER, PARTS } part;
static const char *const part_names[] = {"the builder", "the local runner", "the RPC runner"};

// Each part is made when it is first used.
typedef struct tuner {
  size_t workers, server_count;
  bool waits_for_ever;
  mrt_builder *builder;
  mrt_runner *runners[PARTS];
  mrt_host *hosts[PARTS];
  bool disturbed[PARTS]; // by a fault that may cost a candidate its result, until its next batch
  mrt_world *world;
  mrt_machine *tracker, *servers[SERVERS_MAX];
  unsigned candidates_made;
} tuner;

typedef struct batch {
  size_t count;
  behaviours behaviours[BATCH_MAX];
  char sources[BATCH_MAX][24];
  mrt_trial trials[BATCH_MAX];
} batch;

static void start_server(tuner *self, size_t index) {
  sd_error err;
  mrt_server_options options = {.key = "board", .tracker = &self->tracker->address};
  SD_FUZZ_REQUIRE_OK(mrt_world_add_server(self->world, options, &self->servers[index], &err), &err);
}

static void route_through_tracker(tuner *self, mrt_runner_options *options) {
  sd_error err;
  self->world = mrt_world_new();
  SD_FUZZ_REQUIRE_OK(mrt_world_add_tracker(self->world, 0, &self->tracker, &err), &err);
  for (size_t i = 0; i < self->server_count; i++) start_server(self, i);
  options->route = MRT_VIA_TRACKER;
  options->address = self->tracker->address;
  options->key = "board";
  options->transport = mrt_world_transport(self->world);
  options->pool.workers = self->workers;
  options->device_wait_s = 20;
  if (self->waits_for_ever) options->timeout_s = options->device_wait_s = INFINITY;
}

static mrt_host *host_of(tuner *self, part which) {
  if (self->hosts[which]) return self->hosts[which];
  sd_error err;
  if (which == BUILDER) {
    mrt_builder_options options = mrt_builder_defaults();
    options.timeout_s = CANDIDATE_TIMEOUT_S;
    options.compiler = NULL;
    options.compile_function = COMPILE_FUNCTION;
    options.pool.workers = self->workers;
    options.pool.make_host = memory_host_new;
    SD_FUZZ_REQUIRE_OK(mrt_builder_new(&options, &self->builder, &err), &err);
  } else {
    mrt_runner_options options = mrt_runner_defaults();
    set_candidate_arguments(&options);
    options.timeout_s = CANDIDATE_TIMEOUT_S;
    options.load_function = LOAD_FUNCTION;
    options.pool.make_host = memory_host_new;
    options.pool.supervised = false;
    if (which == REMOTE_RUNNER) route_through_tracker(self, &options);
    SD_FUZZ_REQUIRE_OK(mrt_runner_new(&options, &self->runners[which], &err), &err);
  }
  return self->hosts[which] = memory_host_latest();
}

// Every call gives candidates that no earlier one has, but those of one batch may be the same.
static void write_sources(tuner *self, batch *out) {
  self->candidates_made++;
  for (size_t i = 0; i < out->count; i++) {
    snprintf(out->sources[i], sizeof out->sources[i], "%u %d%d", self->candidates_made,
             out->behaviours[i].build, out->behaviours[i].run);
    out->trials[i] = (mrt_trial){out->sources[i]};
  }
}

static void read_batch(sd_fuzz_input *input, part runner, batch *out) {
  out->count = 1 + sd_fuzz_below(input, BATCH_MAX);
  for (size_t i = 0; i < out->count; i++) {
    // Most candidates build, so that most reach a runner.
    size_t build = sd_fuzz_below(input, 3 * BUILD_BEHAVIOURS);
    size_t run =
        sd_fuzz_below(input, runner == LOCAL_RUNNER ? RUN_BEHAVIOURS : RUN_BEHAVIOURS_ON_A_SERVER);
    out->behaviours[i] = (behaviours){build < BUILD_BEHAVIOURS ? (build_behaviour)build : BUILDS,
                                      (run_behaviour)run};
    SD_FUZZ_STEP("  candidate %zu %s, and %s", i, describe_build(out->behaviours[i].build),
                 describe_run(out->behaviours[i].run));
  }
}

static void check_outcomes(const batch *done, bool disturbed) {
  for (size_t i = 0; i < done->count; i++) {
    mrt_outcome got = done->trials[i].outcome, alone = outcome_alone(done->behaviours[i]);
    if (disturbed && got != MRT_PENDING && got != MRT_MEASURED) continue;
    SD_FUZZ_REQUIRE(
        got == alone, "wrong-result", "a candidate's outcome is \"%s\" alone, but \"%s\" here: %s",
        mrt_outcome_name(alone), mrt_outcome_name(got), mrt_trial_message(&done->trials[i]));
  }
}

static void end_disturbance(tuner *self, part which) {
  memory_host_refuse_spawns(self->hosts[which], 0);
  if (which == REMOTE_RUNNER) {
    mrt_world_cut_after(self->world, SIZE_MAX);
    for (size_t i = 0; i < self->server_count; i++)
      mrt_world_freeze(self->world, self->servers[i], false);
  }
  self->disturbed[which] = false;
}

static void measure(tuner *self, part runner, batch *work) {
  host_of(self, BUILDER);
  host_of(self, runner);
  write_sources(self, work);
  sd_error err;
  sd_status status = mrt_builder_build(self->builder, work->trials, work->count, NULL, &err);
  SD_FUZZ_REQUIRE(status == SD_OK || self->disturbed[BUILDER], "no-recovery",
                  "the builder failed a whole batch: %s", err.message);
  if (status == SD_OK) {
    SD_FUZZ_REQUIRE_OK(mrt_runner_run(self->runners[runner], work->trials, work->count, NULL, &err),
                       &err);
    SD_FUZZ_REQUIRE(!self->world || !mrt_world_got_stuck(self->world), "held-open",
                    "a worker waits for a device that nothing will set free");
    check_outcomes(work, self->disturbed[BUILDER] || self->disturbed[runner]);
    end_disturbance(self, runner);
  }
  end_disturbance(self, BUILDER);
  mrt_trials_clear(work->trials, work->count);
}

static part pick_runner(sd_fuzz_input *input) {
  return sd_fuzz_flag(input) ? REMOTE_RUNNER : LOCAL_RUNNER;
}

static void measure_batch(void *state, sd_fuzz_input *input) {
  part runner = pick_runner(input);
  SD_FUZZ_STEP("build a batch, and give it to %s", part_names[runner]);
  batch work;
  read_batch(input, runner, &work);
  measure(state, runner, &work);
}

static void repeat_batch(void *state, sd_fuzz_input *input) {
  SD_FUZZ_STEP("measure %d batches of new candidates like these", GROWTH_ROUNDS);
  batch work;
  read_batch(input, LOCAL_RUNNER, &work);
  size_t live = 0, rises = 0;
  for (int round = 0; round < GROWTH_ROUNDS && (size_t)round == rises; round++) {
    measure(state, LOCAL_RUNNER, &work);
    size_t now = mrt_census_count(NULL);
    rises += now > live;
    live = now;
  }
  SD_FUZZ_REQUIRE(rises < GROWTH_ROUNDS, "heap-growth",
                  "every repeat of a batch raises the count of live objects");
}

static void trouble_workers(void *state, sd_fuzz_input *input) {
  tuner *self = state;
  part which = (part)sd_fuzz_below(input, PARTS);
  size_t trouble = sd_fuzz_below(input, 5), number = sd_fuzz_below(input, MEMORY_WORKERS_MAX);
  mrt_host *host = host_of(self, which);
  if (trouble == 0) {
    SD_FUZZ_STEP("kill worker %zu of %s", number, part_names[which]);
    memory_host_kill(host, number);
  } else if (trouble == 1 && (which != REMOTE_RUNNER || !self->waits_for_ever)) {
    SD_FUZZ_STEP("freeze worker %zu of %s", number, part_names[which]);
    memory_host_freeze(host, number);
  } else if (trouble == 2) {
    SD_FUZZ_STEP("cut what the workers of %s say into small pieces", part_names[which]);
    memory_host_fragment(host, 7 + 12 * number);
  } else if (trouble == 3) {
    SD_FUZZ_STEP("make the next %zu forks of %s fail", number + 1, part_names[which]);
    memory_host_refuse_spawns(host, number + 1);
    self->disturbed[which] = true;
  } else if (trouble == 4) {
    SD_FUZZ_STEP("kill the manager of %s", part_names[which]);
    memory_host_lose(host);
  }
}

static void trouble_network(void *state, sd_fuzz_input *input) {
  tuner *self = state;
  size_t trouble = sd_fuzz_below(input, 4), number = sd_fuzz_byte(input);
  size_t server = number % self->server_count;
  host_of(self, REMOTE_RUNNER);
  if (trouble == 0) {
    SD_FUZZ_STEP("let a send take %zu bytes at most", 32 + number);
    mrt_world_limit_sends(self->world, 32 + number);
  } else if (trouble == 1) {
    SD_FUZZ_STEP("restart server %zu", server);
    mrt_world_remove(self->world, self->servers[server]);
    start_server(self, server);
  } else if (trouble == 2) {
    SD_FUZZ_STEP("reset a connection after %zu more bytes", 8 * number);
    mrt_world_cut_after(self->world, 8 * number);
    self->disturbed[REMOTE_RUNNER] = true;
  } else if (!self->waits_for_ever) {
    SD_FUZZ_STEP("freeze server %zu during the next batch", server);
    mrt_world_freeze(self->world, self->servers[server], true);
    self->disturbed[REMOTE_RUNNER] = true;
  }
}

static void check_idle_workers(void *state) {
  size_t sessions = mrt_census_count(&mrt_session_type);
  SD_FUZZ_REQUIRE(sessions == 0, "unreleased-handle",
                  "every worker is idle, yet remote handles keep %zu connections open", sessions);
}

static void run(sd_fuzz_input *input) {
  static const sd_fuzz_operation operations[] = {measure_batch, measure_batch, repeat_batch,
                                                 trouble_workers, trouble_network};
  static const sd_fuzz_program program = {operations, SD_COUNT(operations), .steps_max = 4,
                                          .check = check_idle_workers};
  tuner self = {.workers = 1 + sd_fuzz_below(input, MEMORY_WORKERS_MAX)};
  self.server_count = 1 + sd_fuzz_below(input, SERVERS_MAX);
  self.waits_for_ever = sd_fuzz_flag(input);
  SD_FUZZ_STEP("use %zu workers and %zu servers, %s", self.workers, self.server_count,
               self.waits_for_ever ? "with no deadline over RPC" : "with deadlines");
  sd_fuzz_run_program(&program, &self, input);
  mrt_builder_free(self.builder);
  for (size_t i = 0; i < PARTS; i++) mrt_runner_free(self.runners[i]);
  mrt_world_free(self.world);
}

SD_FUZZ_TARGET(.summary = "batches through a builder and runners, with a tracker and servers",
               .is_sequence = true, .input_bytes_max = 24, .set_up = register_candidate_functions,
               .run = run);
