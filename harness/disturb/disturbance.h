// disturbance.h: one run of a job under a plan, from shakedown's side. The library does the work
// inside the job; this gives it the plan, and reads what it met and did.
#pragma once

#include "disturb/plan.h"
#include "process/stack.h"

typedef struct sd_disturbance sd_disturbance;

typedef struct sd_disturbance_options {
  bool records;  // the points that the job passes once the plan's steps have been taken
  int output_fd; // a file of ours that the job writes to, and that must not fail; or 0
} sd_disturbance_options;

// Appends the job's settings to `environment`. The caller owns *out, and keeps it while the job
// runs.
SD_MUST_USE sd_status sd_disturbance_open(const sd_disturb_plan *plan,
                                          sd_disturbance_options options, sd_strings *environment,
                                          sd_disturbance **out, sd_error *err);
void sd_disturbance_free(sd_disturbance *disturbance);
SD_DEFINE_AUTO(sd_disturbance, sd_disturbance_free)

// Whether any process loaded the library. A static or setuid program does not.
bool sd_disturbance_was_loaded(const sd_disturbance *disturbance);
// Whether a thread is being kept waiting for its turn, so that what looks stuck may be our doing.
bool sd_disturbance_is_holding(const sd_disturbance *disturbance);

// The rest are for after the job has ended.

typedef struct sd_met_point {
  sd_call_point point;
  uint32_t counts[SD_ACTION_COUNT]; // of the calls that allowed each action
} sd_met_point;
typedef SD_LIST(sd_met_point) sd_met_points;
static inline void sd_met_points_free(sd_met_points *points) { free(points->items); }

// Appends them in the order in which they were first met. Siblings that run the same program share
// their points, under a *, since which of them gets a task is chance. False if some did not fit.
bool sd_disturbance_points(const sd_disturbance *disturbance, sd_met_points *out);

// Appends "NAME was killed by SIGSEGV" for each descendant that its parent saw die of a bad access
// or instruction.
void sd_disturbance_crashes(const sd_disturbance *disturbance, sd_strings *out);

// How many of the plan's steps were taken.
size_t sd_disturbance_steps_taken(const sd_disturbance *disturbance);
// For one of those: the process, the stack, and a clause that tells what was done. The caller owns
// the last two. Reading symbols makes the stack slow.
pid_t sd_disturbance_victim(const sd_disturbance *disturbance, size_t step);
sd_stack sd_disturbance_stack(const sd_disturbance *disturbance, size_t step);
char *sd_disturbance_story(const sd_disturbance *disturbance, size_t step, const sd_stack *stack);
