#include "fuzz/campaign/summary.h"

#include <inttypes.h>
#include <math.h>

#include "fuzz/campaign/folder.h"
#include "fuzz/engine/engine.h"
#include "fuzz/fuzz.h"

sd_duration_text sd_short_duration(double seconds) {
  sd_duration_text out;
  int64_t whole = (int64_t)fmin(fmax(round(seconds), 0), 1e15), minutes = whole / 60;
  if (whole < 120) snprintf(out.text, sizeof out.text, "%" PRId64 " s", whole);
  else if (minutes < 60)
    snprintf(out.text, sizeof out.text, "%" PRId64 " min %" PRId64 " s", minutes, whole % 60);
  else
    snprintf(out.text, sizeof out.text, "%" PRId64 " h %" PRId64 " min", minutes / 60,
             minutes % 60);
  return out;
}

void sd_summary_free(sd_summary *summary) {
  sd_shard_state_free(&summary->totals);
  sd_job_search_free(&summary->search);
}

void sd_summary_add_search(sd_summary *summary, const sd_job_search *search) {
  summary->is_of_job = true;
  sd_job_search_merge(&summary->search, search, true);
  if (search->failure) sd_set_text(&summary->search.failure, "%s", search->failure);
}

static void add_lane(sd_summary *summary, int shard, const sd_fuzz_lane *lane,
                     double shard_seconds) {
  SD_AUTO(json_t) *json = sd_fuzz_lane_to_json(lane);
  sd_coverage_curve *curve = SD_PUSH(&summary->report->coverage);
  sd_record_read(&sd_coverage_curve_type, json, curve);
  curve->shard = shard;
  // The curve runs on to the end, since how long it has been flat is what it is read for.
  *SD_PUSH(&curve->seconds) = ceil(shard_seconds * 100) / 100;
  *SD_PUSH(&curve->edges) = (double)lane->edges;

  sd_fuzz_lane *total = sd_shard_lane(&summary->totals, lane->target, lane->engine);
  total->runs += lane->runs;
  total->seconds += lane->seconds;
  if (lane->edges <= total->edges) return;
  total->edges = lane->edges;
  total->last_new_s = lane->last_new_s;
}

void sd_summary_add_shard(sd_summary *summary, int shard, const sd_shard_state *state,
                          sd_finds *finds) {
  sd_report *report = summary->report;
  summary->shard_count++;
  summary->totals.seconds = fmax(summary->totals.seconds, state->seconds);
  SD_EACH(lane, &state->lanes) {
    if ((*lane)->runs) add_lane(summary, shard, *lane, state->seconds);
  }
  SD_EACH(problem, &state->problems) {
    if (shard) sd_strings_add(&report->unseen, "shard %d: %s", shard, *problem);
    else sd_strings_add(&report->unseen, "%s", *problem);
  }
  SD_EACH(finding, finds) {
    if (!sd_report_find(report, (*finding)->fingerprint)) sd_report_add(report, SD_MOVE(*finding));
  }
  sd_finds_free(finds);
}

static int compare_lanes(const void *a, const void *b) {
  const sd_fuzz_lane *left = *(sd_fuzz_lane *const *)a, *right = *(sd_fuzz_lane *const *)b;
  int order = strcmp(left->target, right->target);
  return order ? order : (int)left->engine - (int)right->engine;
}

static void add_row(sd_table *table, const sd_fuzz_lane *lane) {
  SD_AUTO_STRINGS cells = {0};
  sd_strings_add_all(&cells, (const char *[]){lane->target, sd_engines[lane->engine]->name,
                                              sd_short_duration(lane->seconds).text, NULL});
  sd_strings_add(&cells, "%" PRId64, lane->runs);
  sd_strings_add(&cells, "%.0f", (double)lane->runs / fmax(lane->seconds, 0.01));
  sd_strings_add(&cells, "%" PRId64, lane->edges);
  sd_strings_add(&cells, "%s", sd_short_duration(lane->last_new_s).text);
  sd_table_add_row(table, sd_strings_argv(&cells));
}

static void report_lanes(sd_summary *summary) {
  sd_report *report = summary->report;
  __auto_type lanes = &summary->totals.lanes;
  int64_t runs = 0;
  size_t targets = 0;
  if (lanes->count) {
    qsort(lanes->items, lanes->count, sizeof *lanes->items, compare_lanes);
    sd_table *table = sd_report_add_table(report, "Targets",
                                          (const char *[]){"target", "engine", "time", "runs",
                                                           "runs/s", "edges", "last new at", NULL});
    SD_EACH(lane, lanes) {
      add_row(table, *lane);
      runs += (*lane)->runs;
      targets += lane == lanes->items || strcmp((*lane)->target, lane[-1]->target) != 0;
    }
  }
  sd_json_set_integer(report->details, "runs", runs);
  sd_set_text(&report->summary, "%" PRId64 " runs of %zu target%s", runs, targets,
              targets == 1 ? "" : "s");
  if (!runs && !report->unseen.count && !report->findings.count)
    sd_strings_add(&report->unseen, "no input was executed");
}

void sd_summary_finish(sd_summary *summary) {
  sd_report *report = summary->report;
  if (summary->is_of_job) sd_job_search_report(&summary->search, report);
  else report_lanes(summary);
  sd_set_text(&report->summary, "%s in %s", report->summary,
              sd_short_duration(summary->totals.seconds).text);
  if (summary->shard_count > 1)
    sd_set_text(&report->summary, "%s, over %d shards", report->summary, summary->shard_count);
}

static void merge_shard(sd_summary *summary, const char *path, int shard) {
  SD_AUTO_SHARD_STATE state = {0};
  SD_AUTO_FINDS finds = {0};
  sd_error err;
  if (sd_shard_state_load(path, &state, &err) != SD_OK)
    sd_strings_add(&state.problems, "%s", err.message);
  SD_AUTO_JOB_SEARCH search = {0};
  if (summary->is_of_job && sd_job_search_load(path, &search, &err) != SD_OK)
    sd_strings_add(&state.problems, "%s", err.message);
  if (summary->is_of_job) sd_summary_add_search(summary, &search);
  if (!sd_shard_is_finished(path) && !state.problems.count)
    sd_strings_add(&state.problems, "it has not finished: it is running, or was killed\n  Run its "
                                    "command again to resume it");
  SD_AUTO_FREE char *finds_folder = sd_format("%s/finds", path);
  sd_finds_load(finds_folder, &finds, &state.problems);
  sd_summary_add_shard(summary, shard, &state, &finds);
}

static sd_status merge_folder(sd_summary *summary, const char *path, sd_campaign_folder *first,
                              bool seen[SD_SHARDS_MAX + 1], sd_error *err) {
  SD_AUTO_CAMPAIGN_FOLDER folder = {0};
  SD_TRY(sd_campaign_folder_open(path, &folder, err));
  SD_TRY(sd_campaign_folder_check(&folder, first, err));
  if (folder.shard_count > first->shard_count) first->shard_count = folder.shard_count;
  SD_AUTO_STRINGS shards = {0};
  sd_campaign_list_shards(&folder, &shards);
  SD_EACH(shard, &shards) {
    long number = strtol(sd_base_name(*shard), NULL, 10);
    if (number < 1 || number > SD_SHARDS_MAX) continue;
    seen[number] = true;
    merge_shard(summary, *shard, (int)number);
  }
  return SD_OK;
}

sd_status sd_fuzz_merge(const char *const *folders, sd_report *report, sd_error *err) {
  SD_AUTO_SUMMARY summary = {.report = report};
  SD_AUTO_CAMPAIGN_FOLDER first = {0};
  SD_TRY(sd_campaign_folder_open(*folders, &first, err));
  summary.is_of_job = first.command != NULL;
  bool seen[SD_SHARDS_MAX + 1] = {0};
  for (; *folders; folders++) SD_TRY(merge_folder(&summary, *folders, &first, seen, err));
  for (int shard = 1; shard <= first.shard_count; shard++) {
    if (!seen[shard])
      sd_strings_add(&report->unseen,
                     "shard %d of %d left nothing\n  See its log, or give its "
                     "folder too",
                     shard, first.shard_count);
  }
  sd_summary_finish(&summary);
  return SD_OK;
}
