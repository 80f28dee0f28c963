// plan.h: what is to be done to one run of a command, as plain data and as a file.
#pragma once

#include "base/bytes.h"
#include "base/memory.h"
#include "disturb/layout.h"

enum { SD_PLAN_FORMAT = 1, SD_PLAN_SIZE_MAX = 1 << 20 };

typedef enum sd_fault_class {
  SD_CLASS_SCHEDULE,
  SD_CLASS_IO,
  SD_CLASS_KILL,
  SD_CLASS_CUT,
  SD_CLASS_FAIL,
  SD_CLASS_FREEZE,
  SD_CLASS_COUNT,
} sd_fault_class;
extern const char *const sd_class_names[SD_CLASS_COUNT];

typedef struct sd_step_action_info {
  const char *name; // "kill-inside"
  sd_fault_class fault_class;
} sd_step_action_info;
extern const sd_step_action_info sd_step_actions[SD_ACTION_COUNT];

// Zero disturbs nothing.
typedef struct sd_disturb_plan {
  bool has_schedule;
  uint64_t seed;
  size_t step_count;
  sd_plan_step steps[SD_PLAN_STEPS_MAX];
} sd_disturb_plan;

// A plan and the run that it is for. It owns its strings.
typedef struct sd_plan_file {
  sd_disturb_plan plan;
  sd_strings command;
  char *directory;           // or NULL
  double stall_s, timeout_s; // 0 if not given
} sd_plan_file;

void sd_plan_file_free(sd_plan_file *file);
#define SD_AUTO_PLAN_FILE SD_CLEANUP(sd_plan_file_free) sd_plan_file

// Whether the text begins as a plan of any format does.
bool sd_is_plan(sd_bytes text);
// *out must be zero, and is to be freed whatever the status. An error names the line.
SD_MUST_USE sd_status sd_plan_file_parse(sd_bytes text, sd_plan_file *out, sd_error *err);
// `remark` becomes a comment, unless it is NULL.
void sd_plan_file_write(const sd_plan_file *file, const char *remark, sd_buffer *out);

// "kill-inside write in main.* at 9f2c41d07ab35e66 call 2". The caller frees it.
char *sd_step_text(const sd_plan_step *step);
bool sd_step_parse(const char *text, sd_plan_step *out);
