// plan.h: the gate file, read and checked. A plan owns what it points to.
#pragma once

#include "ci/gate/invocation.h"

#define SD_GATE_FILE "shakedown.yml"
enum { SD_GATE_FORMAT = 1, SD_GATE_CHECKS_MAX = 1000, SD_GATE_JOBS_MAX = 64 };
// A check without a budget gets this much on top of the durations that it states.
enum { SD_GATE_ALLOWANCE_S = 30 * 60 };

typedef struct sd_gate_check {
  char *name;
  size_t line;
  sd_invocation invocation;
  sd_strings env; // "NAME=value"
  double budget_s;
  bool alone; // no other check may run beside it
} sd_gate_check;

typedef struct sd_plan {
  char *file;
  char *folder;   // of the file, where checks run: empty, or with a slash at its end
  char *baseline; // as the file names it, or NULL
  size_t jobs;
  SD_LIST(sd_gate_check) checks;
} sd_plan;

// `file` is where the text came from. Free *out whatever the status.
SD_MUST_USE sd_status sd_plan_parse(const sd_gate_commands *commands, const char *file,
                                    sd_bytes text, sd_plan *out, sd_error *err);
void sd_plan_free(sd_plan *plan);
#define SD_AUTO_PLAN SD_CLEANUP(sd_plan_free) sd_plan

const sd_gate_check *sd_plan_find(const sd_plan *plan, const char *name);
// A path that is relative to the file, as seen from here. The caller frees it.
char *sd_plan_path(const sd_plan *plan, const char *path);
