#include "leak/saved.h"

#include <math.h>

// Both are far above what a run gives.
enum { SAMPLES_MAX = 1 << 20, CALLS_MAX = 1024 };
// Sums of amounts stay exact, and products finite.
static const double number_max = 0x1p53;

#define DEVICE_NAME(name, saved_name, ...) [SD_RESOURCE_##name] = saved_name,
static const char *const resource_names[SD_RESOURCES] = {
    [SD_RESOURCE_HEAP] = "heap",       [SD_RESOURCE_PYTHON_OBJECTS] = "python-objects",
    [SD_RESOURCE_MAPPING] = "mapping", [SD_RESOURCE_RESERVATION] = "reservation",
    [SD_RESOURCE_FD] = "fd",           [SD_RESOURCE_THREAD] = "thread",
    [SD_RESOURCE_PROCESS] = "process", [SD_RESOURCE_FILE] = "file",
    [SD_RESOURCE_LIBRARY] = "library", [SD_RESOURCE_TASK] = "task",
    [SD_RESOURCE_TREE] = "tree",       [SD_RESOURCE_RESIDENT] = "resident",
    [SD_RESOURCE_MAPPED] = "mapped",   SD_DEVICE_RESOURCES(DEVICE_NAME)};

// Zero, false and empty are left out, since series are many.
static void set_count(json_t *json, const char *key, int64_t value) {
  if (value) sd_json_set_integer(json, key, value);
}

static void set_flag(json_t *json, const char *key, bool value) {
  if (value) sd_json_set(json, key, json_true());
}

static void set_ids(json_t *json, const char *key, const sd_ids *ids) {
  json_t *list = ids->count ? sd_json_set(json, key, json_array()) : NULL;
  SD_EACH(id, ids) sd_json_append(list, json_integer(*id));
}

static void set_limit(json_t *json, const char *key, sd_limit limit) {
  if (!limit.name) return;
  json_t *object = sd_json_set(json, key, json_object());
  sd_json_set_text(object, "name", limit.name);
  sd_json_set(object, "room", sd_json_number(limit.room));
}

static json_t *series_to_json(const sd_series *series, sd_resource resource) {
  json_t *json = sd_must(json_object());
  sd_json_set_text(json, "resource", resource_names[resource]);
  sd_json_set_text(json, "type", series->type);
  set_count(json, "stack", series->stack);
  set_count(json, "via", series->via);
  set_count(json, "actor", series->actor);
  sd_json_set_text(json, "example", series->example);
  set_flag(json, "channel", series->is_channel);
  set_ids(json, "points_to", &series->points_to);
  json_t *changes = sd_json_set(json, "changes", json_array());
  SD_EACH(change, &series->changes) {
    json_t *row = sd_json_append(changes, json_array());
    sd_json_append(row, json_integer((json_int_t)change->sample));
    for (size_t i = 0; i < SD_MEASURES; i++)
      sd_json_append(row, json_integer(change->amount.of[i]));
  }
  return json;
}

static json_t *lifetime_to_json(const sd_lifetime *lifetime) {
  json_t *json = sd_must(json_object());
  set_count(json, "pid", lifetime->pid);
  set_count(json, "parent", lifetime->parent);
  sd_json_set_text(json, "name", lifetime->name);
  sd_json_set_text(json, "title", lifetime->title);
  set_count(json, "command_hash", lifetime->command_hash);
  set_count(json, "first_sample", (int64_t)lifetime->first_sample);
  set_count(json, "last_sample", (int64_t)lifetime->last_sample);
  set_flag(json, "python", lifetime->runs_python);
  set_flag(json, "hides_objects", lifetime->hides_objects);
  sd_json_set_text(json, "unseen", lifetime->unseen);
  set_limit(json, "fd_limit", lifetime->fd_limit);
  set_limit(json, "address_limit", lifetime->address_limit);
  set_limit(json, "device_limit", lifetime->device_limit);
  json_t *list = sd_json_set(json, "series", json_array());
  SD_EACH(each, &lifetime->series) sd_json_append(list, series_to_json(*each, (*each)->resource));
  return json;
}

static json_t *rules_to_json(const sd_leak_rules *rules) {
  json_t *json = sd_must(json_object());
  sd_json_set_text(json, "defaults", rules->has_run_defaults ? "run" : "leak");
  if (rules->has_min_growth) sd_json_set(json, "min_growth", sd_json_number(rules->min_growth));
  json_t *allowed = sd_json_set(json, "allow", json_object());
  for (sd_growth_kind kind = 0; kind < SD_GROWTH_KINDS; kind++)
    if (rules->allowed[kind] > 0)
      sd_json_set(allowed, sd_growth_kind_name(kind),
                  sd_json_number(fmin(rules->allowed[kind], number_max)));
  sd_json_set(json, "suppress", sd_json_strings(sd_strings_argv(&rules->suppressed)));
  return json;
}

json_t *sd_history_to_json(const sd_history *history, const sd_leak_rules *rules,
                           const sd_report *before) {
  json_t *json = sd_must(json_object());
  sd_json_set_integer(json, "format", SD_HISTORY_FORMAT);
  sd_json_set(json, "rules", rules_to_json(rules));
  sd_json_set(json, "report", sd_report_to_json(before));
  set_count(json, "trials", (int64_t)history->trials);
  set_flag(json, "by_marks", history->by_marks);
  json_t *list = sd_json_set(json, "samples", json_array());
  SD_EACH(sample, &history->samples) {
    json_t *object = sd_json_append(list, json_object());
    sd_json_set(object, "seconds", sd_json_number(sample->seconds));
    set_count(object, "trials", (int64_t)sample->trials);
    set_flag(object, "at_mark", sample->at_mark);
    sd_json_set_text(object, "phase", sample->phase);
  }
  list = sd_json_set(json, "processes", json_array());
  SD_EACH(lifetime, &history->lifetimes) sd_json_append(list, lifetime_to_json(*lifetime));
  list = sd_json_set(json, "totals", json_array());
  for (sd_resource resource = 0; resource < SD_RESOURCES; resource++)
    if (history->totals[resource].changes.count)
      sd_json_append(list, series_to_json(&history->totals[resource], resource));
  set_limit(json, "memory_limit", history->memory_limit);
  set_limit(json, "task_limit", history->task_limit);
  set_limit(json, "file_limit", history->file_limit);
  set_limit(json, "disk_limit", history->disk_limit);
  list = sd_json_set(json, "stacks", json_array());
  SD_EACH(stack, &history->stacks) {
    json_t *object = sd_json_append(list, json_object());
    set_count(object, "id", stack->id);
    set_ids(object, "calls", &stack->calls);
    set_ids(object, "frames", &stack->frames);
  }
  SD_AUTO(json_t) *frames = sd_stack_to_json(&history->frames);
  sd_json_set(json, "frames", json_incref(json_object_get(frames, "frames")));
  return json;
}

// Reading goes on after a fault, with harmless values, and the first fault is reported.
typedef struct reader {
  sd_history *history;
  const char *bad_key;
} reader;

static bool require(reader *in, bool holds, const char *key) {
  if (!holds && !in->bad_key) in->bad_key = key;
  return holds;
}

// A missing number is 0.
static double in_range(reader *in, const json_t *value, const char *key, double least,
                       double most) {
  double number = json_number_value(value);
  bool is_valid = (!value || json_is_number(value)) && number >= least && number <= most;
  return require(in, is_valid, key) ? number : least;
}

static double read_number(reader *in, const json_t *json, const char *key, double least,
                          double most) {
  return in_range(in, json_object_get(json, key), key, least, most);
}

// A missing list is empty.
static const json_t *read_list(reader *in, const json_t *json, const char *key, size_t most) {
  const json_t *list = json_object_get(json, key);
  bool is_valid = !list || (json_is_array(list) && json_array_size(list) <= most);
  return require(in, is_valid, key) ? list : NULL;
}

#define EACH_ITEM(item, list)                                                                      \
  for (size_t item##_at = 0; ((item) = json_array_get(list, item##_at)); item##_at++)

static void read_ids(reader *in, const json_t *json, const char *key, double most, sd_ids *out) {
  const json_t *list = read_list(in, json, key, SIZE_MAX), *item;
  EACH_ITEM(item, list) * SD_PUSH(out) = (uint32_t)in_range(in, item, key, 0, most);
}

static sd_limit read_limit(reader *in, const json_t *json, const char *key) {
  const json_t *object = json_object_get(json, key);
  return (sd_limit){sd_history_share_text(in->history, sd_json_text(object, "name")),
                    read_number(in, object, "room", 0, INFINITY)};
}

static sd_resource read_resource(reader *in, const json_t *json) {
  const char *name = sd_json_text(json, "resource");
  for (sd_resource resource = 0; name && resource < SD_RESOURCES; resource++)
    if (strcmp(name, resource_names[resource]) == 0) return resource;
  require(in, false, "resource");
  return SD_RESOURCE_HEAP;
}

static void read_changes(reader *in, const json_t *json, sd_series *series) {
  const json_t *list = read_list(in, json, "changes", SAMPLES_MAX), *row;
  double next = 0, last = (double)in->history->samples.count - 1;
  EACH_ITEM(row, list) {
    require(in, json_array_size(row) == 1 + SD_MEASURES, "changes");
    double sample = floor(in_range(in, json_array_get(row, 0), "changes", next, last));
    sd_amount amount;
    for (size_t i = 0; i < SD_MEASURES; i++)
      amount.of[i] =
          (int64_t)in_range(in, json_array_get(row, 1 + i), "changes", -number_max, number_max);
    sd_series_record(series, (size_t)sample, amount);
    next = sample + 1;
  }
}

static void read_series(reader *in, const json_t *json, sd_lifetime *holder) {
  sd_series *series = sd_lifetime_add_series(
      holder, read_resource(in, json), (uint32_t)read_number(in, json, "stack", 0, UINT32_MAX));
  series->type = sd_history_share_text(in->history, sd_json_text(json, "type"));
  series->via = (uint32_t)read_number(in, json, "via", 0, UINT32_MAX);
  series->actor = (pid_t)read_number(in, json, "actor", 0, INT32_MAX);
  series->example = sd_copy_text(sd_json_text(json, "example"));
  series->is_channel = sd_json_flag(json, "channel");
  read_ids(in, json, "points_to", UINT32_MAX, &series->points_to);
  read_changes(in, json, series);
}

static void read_lifetime(reader *in, const json_t *json) {
  const char *name = sd_json_text(json, "name");
  sd_lifetime *lifetime = sd_history_add_lifetime(
      in->history, (pid_t)read_number(in, json, "pid", 0, INT32_MAX), name ? name : "");
  lifetime->parent = (pid_t)read_number(in, json, "parent", 0, INT32_MAX);
  lifetime->title = sd_copy_text(sd_json_text(json, "title"));
  lifetime->command_hash = (uint32_t)read_number(in, json, "command_hash", 0, UINT32_MAX);
  double last = (double)lifetime->last_sample,
         first = read_number(in, json, "first_sample", 0, last);
  lifetime->first_sample = (size_t)first;
  lifetime->last_sample = (size_t)read_number(in, json, "last_sample", first, last);
  lifetime->runs_python = sd_json_flag(json, "python");
  lifetime->hides_objects = sd_json_flag(json, "hides_objects");
  lifetime->unseen = sd_copy_text(sd_json_text(json, "unseen"));
  lifetime->fd_limit = read_limit(in, json, "fd_limit");
  lifetime->address_limit = read_limit(in, json, "address_limit");
  lifetime->device_limit = read_limit(in, json, "device_limit");
  const json_t *list = read_list(in, json, "series", SIZE_MAX), *item;
  EACH_ITEM(item, list) read_series(in, item, lifetime);
}

static void read_samples(reader *in, const json_t *json) {
  const json_t *list = read_list(in, json, "samples", SAMPLES_MAX), *item;
  sd_sample sample = {0};
  EACH_ITEM(item, list) {
    sample =
        (sd_sample){read_number(in, item, "seconds", sample.seconds, number_max),
                    (uint64_t)read_number(in, item, "trials", (double)sample.trials, number_max),
                    sd_json_flag(item, "at_mark"),
                    sd_history_share_text(in->history, sd_json_text(item, "phase"))};
    *SD_PUSH(&in->history->samples) = sample;
  }
  in->history->trials =
      (uint64_t)read_number(in, json, "trials", (double)sample.trials, number_max);
  in->history->by_marks = sd_json_flag(json, "by_marks");
}

static void read_stacks(reader *in, const json_t *json) {
  sd_history *history = in->history;
  SD_AUTO(json_t) *frames = sd_must(json_object());
  json_object_set(frames, "frames", (json_t *)read_list(in, json, "frames", SIZE_MAX));
  history->frames = sd_stack_from_json(frames);
  const json_t *list = read_list(in, json, "stacks", SIZE_MAX), *item;
  double id = 0;
  EACH_ITEM(item, list) {
    id = floor(read_number(in, item, "id", id + 1, UINT32_MAX));
    if (in->bad_key) return;
    sd_history_stack *stack = sd_history_add_stack(history, (uint32_t)id, NULL, 0);
    read_ids(in, item, "calls", UINT32_MAX, &stack->calls);
    require(in, stack->calls.count <= CALLS_MAX, "calls");
    read_ids(in, item, "frames", (double)history->frames.frames.count - 1, &stack->frames);
  }
}

static void read_rules(reader *in, const json_t *json, sd_leak_rules *rules) {
  const char *defaults = sd_json_text(json, "defaults");
  rules->has_run_defaults = defaults && strcmp(defaults, "run") == 0;
  require(in, !defaults || rules->has_run_defaults || strcmp(defaults, "leak") == 0, "defaults");
  rules->has_min_growth = json_object_get(json, "min_growth") != NULL;
  rules->min_growth = read_number(in, json, "min_growth", 0, INFINITY);
  for (sd_growth_kind kind = 0; kind < SD_GROWTH_KINDS; kind++)
    rules->allowed[kind] =
        read_number(in, json_object_get(json, "allow"), sd_growth_kind_name(kind), 0, INFINITY);
  sd_json_read_strings(json_object_get(json, "suppress"), &rules->suppressed);
}

static sd_status read_report(const json_t *json, sd_report *before, sd_error *err) {
  SD_AUTO(sd_report) *saved = NULL;
  if (!json) return SD_OK;
  SD_TRY(sd_report_from_json(json, &saved, err));
  sd_report empty = *before;
  *before = *saved;
  *saved = empty;
  // It is still the report of the command that reads the history.
  saved->tool = before->tool;
  before->tool = empty.tool;
  return SD_OK;
}

sd_status sd_history_from_json(const json_t *json, sd_history *history, sd_leak_rules *rules,
                               sd_report *before, sd_error *err) {
  if (!json_object_get(json, "samples") || !json_array_size(json_object_get(json, "processes")))
    return sd_fail(
        err, SD_INVALID,
        "this is not a leak history\n  Save one with: shakedown run --save-history FILE");
  SD_TRY(sd_json_check_format(json, "a leak history", SD_HISTORY_FORMAT, err));
  reader in = {history};
  read_rules(&in, json_object_get(json, "rules"), rules);
  read_samples(&in, json);
  read_stacks(&in, json);
  const json_t *list = read_list(&in, json, "processes", SIZE_MAX), *item;
  EACH_ITEM(item, list) read_lifetime(&in, item);
  list = read_list(&in, json, "totals", SD_RESOURCES);
  EACH_ITEM(item, list) {
    sd_series *total = &history->totals[read_resource(&in, item)];
    if (require(&in, !total->changes.count, "totals")) read_changes(&in, item, total);
  }
  history->memory_limit = read_limit(&in, json, "memory_limit");
  history->task_limit = read_limit(&in, json, "task_limit");
  history->file_limit = read_limit(&in, json, "file_limit");
  history->disk_limit = read_limit(&in, json, "disk_limit");
  if (in.bad_key)
    return sd_fail(err, SD_INVALID,
                   "the leak history is damaged: \"%s\" is of the wrong type, out of range or out "
                   "of order\n  Save it again with --save-history",
                   in.bad_key);
  return read_report(json_object_get(json, "report"), before, err);
}
