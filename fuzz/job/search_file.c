// A search in a shard's folder, and in a report.
#include <inttypes.h>

#include "fuzz/job/search.h"

enum { FILE_BYTES_MAX = 16 << 20, MARKS_IN_WORD = 10 };

static const struct {
  const char *name;
  char mark;
} results[SD_TRY_RESULT_COUNT] = {[SD_TRY_NOT_YET] = {"untried", '.'},
                                  [SD_TRY_UNREACHED] = {"unreached", '?'},
                                  [SD_TRY_UNDECIDED] = {"undecided", '~'},
                                  [SD_TRY_SURVIVED] = {"survived", 'o'},
                                  [SD_TRY_FOUND] = {"failed", 'X'}};

static void set_step(json_t *json, const char *key, const sd_plan_step *step) {
  SD_AUTO_FREE char *text = sd_step_text(step);
  sd_json_set_text(json, key, text);
}

json_t *sd_job_search_to_json(const sd_job_search *search) {
  json_t *json = sd_must(json_object());
  sd_json_set_integer(json, "format", SD_JOB_SEARCH_FORMAT);
  sd_json_set_text(json, "failure", search->failure);
  json_t *attempts = sd_json_set(json, "attempts", json_object());
  for (sd_fault_class each = 0; each < SD_CLASS_COUNT; each++)
    sd_json_set_integer(attempts, sd_class_names[each], search->attempts[each]);
  json_t *candidates = sd_json_set(json, "candidates", json_array());
  SD_EACH(candidate, &search->candidates) {
    json_t *entry = sd_json_append(candidates, json_object());
    if (candidate->has_first) set_step(entry, "after", &candidate->first);
    set_step(entry, "step", &candidate->step);
    sd_json_set_integer(entry, "tries", candidate->tries);
    sd_json_set_text(entry, "result", results[candidate->result].name);
  }
  return json;
}

// Bounded, so that sums over shards cannot overflow.
static int64_t amount(const json_t *json, const char *key) {
  int64_t value = sd_json_integer(json, key);
  return value < 0 || value > INT64_C(1) << 40 ? 0 : value;
}

sd_status sd_job_search_from_json(const json_t *json, sd_job_search *out, sd_error *err) {
  SD_TRY(sd_json_check_format(json, "a list of points", SD_JOB_SEARCH_FORMAT, err));
  out->failure = sd_copy_text(sd_json_text(json, "failure"));
  for (sd_fault_class each = 0; each < SD_CLASS_COUNT; each++)
    out->attempts[each] = amount(json_object_get(json, "attempts"), sd_class_names[each]);
  const json_t *candidates = json_object_get(json, "candidates");
  for (size_t i = 0; i < json_array_size(candidates) && i < SD_CANDIDATES_MAX; i++) {
    const json_t *entry = json_array_get(candidates, i);
    const char *step = sd_json_text(entry, "step"), *after = sd_json_text(entry, "after");
    const char *result = sd_json_text(entry, "result");
    sd_job_candidate read = {.has_first = after != NULL, .tries = amount(entry, "tries")};
    if (!step || !result || !sd_step_parse(step, &read.step) || !read.step.occurrence ||
        (after && !sd_step_parse(after, &read.first)))
      return sd_fail(err, SD_INVALID, "candidate %zu is damaged\n  Delete the file to start afresh",
                     i + 1);
    for (sd_try_result each = 0; each < SD_TRY_RESULT_COUNT; each++)
      if (strcmp(results[each].name, result) == 0) read.result = each;
    *SD_PUSH(&out->candidates) = read;
  }
  return SD_OK;
}

sd_status sd_job_search_load(const char *shard_path, sd_job_search *out, sd_error *err) {
  SD_AUTO_FREE char *path = sd_format("%s/points.json", shard_path);
  SD_AUTO(json_t) *json = NULL;
  sd_status status = sd_json_load(path, FILE_BYTES_MAX, &json, err);
  if (status != SD_OK) return status == SD_NOT_FOUND ? SD_OK : status;
  return sd_job_search_from_json(json, out, err) == SD_OK ? SD_OK : sd_wrap(err, "%s", path);
}

sd_status sd_job_search_save(const char *shard_path, const sd_job_search *search, sd_error *err) {
  SD_AUTO_FREE char *path = sd_format("%s/points.json", shard_path);
  SD_AUTO(json_t) *json = sd_job_search_to_json(search);
  return sd_json_save(path, json, err);
}

static void add_row(const sd_job_search *search, const char *process, sd_fault_class fault_class,
                    sd_table *table) {
  SD_AUTO_BUFFER marks = {0};
  size_t count = 0, tried = 0;
  SD_EACH(candidate, &search->candidates) {
    if (sd_step_actions[candidate->step.action].fault_class != fault_class ||
        strcmp(candidate->step.point.process, process) != 0)
      continue;
    sd_buffer_printf(&marks, "%s%c", count && count % MARKS_IN_WORD == 0 ? " " : "",
                     results[candidate->result].mark);
    count++;
    tried += candidate->tries > 0;
  }
  SD_AUTO_FREE char *share = sd_format("%zu of %zu", tried, count);
  if (count)
    sd_table_add_row(table, (const char *[]){process, sd_class_names[fault_class], share,
                                             sd_buffer_text(&marks), NULL});
}

void sd_job_search_report(const sd_job_search *search, sd_report *report) {
  SD_AUTO_STRINGS processes = {0};
  int64_t counts[SD_TRY_RESULT_COUNT] = {0};
  SD_EACH(candidate, &search->candidates) {
    sd_strings_add_once(&processes, candidate->step.point.process);
    counts[candidate->result]++;
  }
  if (processes.count) {
    sd_table *table =
        sd_report_add_table(report,
                            "Points, in the order of the run (o survived, X failed, ~ undecided, ? "
                            "not reached, . not tried)",
                            (const char *[]){"process", "class", "tried", "points", NULL});
    SD_EACH(process, &processes) {
      for (sd_fault_class each = 0; each < SD_CLASS_COUNT; each++)
        add_row(search, *process, each, table);
    }
  }
  json_t *job = sd_json_set(report->details, "job", json_object());
  json_t *attempts = sd_json_set(job, "attempts", json_object());
  json_t *points = sd_json_set(job, "points", json_object());
  for (sd_fault_class each = 0; each < SD_CLASS_COUNT; each++)
    sd_json_set_integer(attempts, sd_class_names[each], search->attempts[each]);
  for (sd_try_result each = 0; each < SD_TRY_RESULT_COUNT; each++)
    sd_json_set_integer(points, results[each].name, counts[each]);
  int64_t runs = sd_job_search_attempts(search);
  sd_json_set_integer(report->details, "runs", runs);
  if (search->failure) sd_set_text(&report->failure, "%s", search->failure);
  sd_set_text(&report->summary,
              "%" PRId64 " attempt%s, on %zu of %zu points and %" PRId64 " schedules", runs,
              runs == 1 ? "" : "s", sd_job_search_tried(search), search->candidates.count,
              search->attempts[SD_CLASS_SCHEDULE]);
}
