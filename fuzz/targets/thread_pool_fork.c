// Links: mrt
// Sources: fuzz/targets/pool/*.c
#include "fuzz/targets/pool/operations.h"

#include "base/spawn.h"

#include <sys/wait.h>

enum { FORKS_MAX = 2, CHILD_BYTES_MAX = 31 };

static void fork_child(void *state, sd_fuzz_input *input);
static const sd_fuzz_operation operations[] = {launch, reset, fork_child};
static const sd_fuzz_program program = {operations, SD_COUNT(operations), .steps_max = 4};

static bool is_child;

static __attribute__((noreturn)) void go_on_as_child(world *w, sd_bytes steps) {
  sd_fuzz_input input = {steps.data, steps.size};
  is_child = true;
  schedule_after_fork(&input);
  sd_fuzz_run_program(&program, w, &input);
  SD_FUZZ_STEP("the child frees the pool and exits");
  mrt_pool_free(w->pool);
  _exit(0);
}

// The child runs a program of its own on the pool that it inherits, while the parent waits.
static void fork_child(void *state, sd_fuzz_input *input) {
  world *w = state;
  sd_bytes steps = sd_fuzz_bytes(input, CHILD_BYTES_MAX);
  if (w->forks++ >= FORKS_MAX) return;
  SD_FUZZ_STEP("fork");
  pid_t child = fork();
  if (child < 0) sd_fuzz_cannot_run("fork failed; raise ulimit -u");
  if (child == 0) go_on_as_child(w, steps);
  int wait_status = 0;
  sd_error err;
  SD_FUZZ_REQUIRE_OK(sd_wait_child(child, SD_NO_DEADLINE, &wait_status, &err), &err);
  if (wait_status == 0) return;
  if (!WIFEXITED(wait_status) || WEXITSTATUS(wait_status) != EXIT_WAITS_FOR_LOST_THREADS)
    abort(); // the child has said why
  if (is_child) _exit(EXIT_WAITS_FOR_LOST_THREADS);
  sd_fuzz_fail("fork-lost-threads",
               "a forked child waits for pool threads that only its parent has");
}

static void run(sd_fuzz_input *input) { run_on_pool(&program, input); }

SD_FUZZ_TARGET(.summary = "the thread pool across forks, in any interleaving", .is_sequence = true,
               .input_bytes_max = 64, .run = run);
