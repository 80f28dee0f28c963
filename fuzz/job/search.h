// search.h: what there is to try on a command, what has been tried, and what comes next. Plain
// data.
#pragma once

#include "base/json.h"
#include "disturb/disturbance.h"
#include "report/report.h"

enum { SD_JOB_SEARCH_FORMAT = 1, SD_CANDIDATES_MAX = 8192 };

typedef enum sd_try_result {
  SD_TRY_NOT_YET,
  SD_TRY_UNREACHED,
  SD_TRY_UNDECIDED, // ended early, in a wait like one that the job was seen to get out of
  SD_TRY_SURVIVED,
  SD_TRY_FOUND,
  SD_TRY_RESULT_COUNT,
} sd_try_result;

// One action at one point.
typedef struct sd_job_candidate {
  sd_plan_step step; // its occurrence is the last that was seen
  bool has_first;    // the point is met only after another fault
  sd_plan_step first;
  int64_t tries;
  sd_try_result result; // the most telling so far
} sd_job_candidate;

// Zero is an empty one.
typedef struct sd_job_search {
  SD_LIST(sd_job_candidate) candidates;
  int64_t attempts[SD_CLASS_COUNT];
  char *failure; // how the command failed undisturbed in the latest run, or NULL
} sd_job_search;

void sd_job_search_free(sd_job_search *search);
#define SD_AUTO_JOB_SEARCH SD_CLEANUP(sd_job_search_free) sd_job_search

// Adds a candidate for each action of `classes` (a bit for each) that a point allows, unless the
// point is known. `first` is the step after which they were met, or NULL.
void sd_job_search_add(sd_job_search *search, const sd_met_points *points, unsigned classes,
                       const sd_plan_step *first);
// Takes over what `other` has tried. With `adds`, also the candidates that `search` lacks; else
// only those that follow a step which it has.
void sd_job_search_merge(sd_job_search *search, const sd_job_search *other, bool adds);

typedef struct sd_search_order {
  unsigned classes;
  int shard, shard_count; // from 1
  uint64_t seed;
} sd_search_order;

typedef struct sd_search_choice {
  sd_disturb_plan plan;
  size_t candidate; // SIZE_MAX for a schedule or a chance pair
  bool insists;     // the same plan was left undecided before
} sd_search_choice;

// False if there is nothing left to try.
bool sd_job_search_next(const sd_job_search *search, sd_search_order order, sd_search_choice *out);
void sd_job_search_note(sd_job_search *search, const sd_search_choice *choice,
                        sd_try_result result);

int64_t sd_job_search_attempts(const sd_job_search *search);
// Of the candidates: how many have been tried.
size_t sd_job_search_tried(const sd_job_search *search);

// search_file.c
json_t *sd_job_search_to_json(const sd_job_search *search);
SD_MUST_USE sd_status sd_job_search_from_json(const json_t *json, sd_job_search *out,
                                              sd_error *err);
// A shard that has saved none has an empty one.
SD_MUST_USE sd_status sd_job_search_load(const char *shard_path, sd_job_search *out, sd_error *err);
SD_MUST_USE sd_status sd_job_search_save(const char *shard_path, const sd_job_search *search,
                                         sd_error *err);
// Adds the picture of the points, the totals and the failure.
void sd_job_search_report(const sd_job_search *search, sd_report *report);
