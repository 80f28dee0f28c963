// candidates.h: a compiler, a loader and kernels that need no files, and that behave as their
// source says. A source ends in two digits: a build_behaviour and a run_behaviour.
#pragma once

#include "runtime/measure/runner.h"

#define COMPILE_FUNCTION "fuzz.compile"
#define LOAD_FUNCTION "fuzz.load"
#define CANDIDATE_TIMEOUT_S 1.0

// Saved inputs choose these by number, so add only at the end.
typedef enum build_behaviour {
  BUILDS,
  BUILDS_SLOWLY,
  IS_REJECTED,
  CRASHES_THE_COMPILER,
  HANGS_THE_COMPILER,
  HANGS_A_STUBBORN_COMPILER,
  BUILD_BEHAVIOURS,
} build_behaviour;

typedef enum run_behaviour {
  RUNS,
  GIVES_A_WRONG_RESULT,
  RAISES_AN_ERROR,
  LACKS_ITS_ENTRY,
  // The rest need a process of their own, which a server in memory does not have.
  RUN_BEHAVIOURS_ON_A_SERVER,
  RUNS_A_LITTLE_LATE = RUN_BEHAVIOURS_ON_A_SERVER,
  NEVER_RETURNS,
  CRASHES,
  FAULTS_THE_DEVICE,
  DAMAGES_ITS_WORKER, // so that the next kernel there crashes
  RUN_BEHAVIOURS,
} run_behaviour;

typedef struct behaviours {
  build_behaviour build;
  run_behaviour run;
} behaviours;

const char *describe_build(build_behaviour behaviour);
const char *describe_run(run_behaviour behaviour);
// What the candidate gives when it is measured alone.
mrt_outcome outcome_alone(behaviours of);

// Registers the two functions above, and a server's functions for files in memory.
void register_candidate_functions(void);

// The kernels' arguments: one predefined, one random, and a checked output.
void set_candidate_arguments(mrt_runner_options *options);
