#include "report/report.h"

#include <math.h>
#include <sys/wait.h>

#include "base/spawn.h"

const char *sd_verdict_name(sd_verdict verdict) {
  switch (verdict) {
  case SD_VERDICT_CLEAN: return "clean";
  case SD_VERDICT_FINDINGS: return "findings";
  case SD_VERDICT_FAILED: return "failed";
  default: return "inconclusive";
  }
}

static const char *const tone_names[] = {[SD_TONE_PLAIN] = "plain",
                                         [SD_TONE_GOOD] = "good",
                                         [SD_TONE_BAD] = "bad",
                                         [SD_TONE_DOUBT] = "doubt"};

const char *sd_tone_name(sd_tone tone) { return tone_names[tone]; }

sd_tone sd_verdict_tone(sd_verdict verdict) {
  if (verdict == SD_VERDICT_CLEAN) return SD_TONE_GOOD;
  return verdict == SD_VERDICT_INCONCLUSIVE ? SD_TONE_DOUBT : SD_TONE_BAD;
}

static const sd_json_member mode_members[] = {
    {"id", &sd_text_type, offsetof(sd_mode_result, id)},
    {"kind", &sd_text_type, offsetof(sd_mode_result, kind)},
    {"source", &sd_text_type, offsetof(sd_mode_result, source)},
    {"mechanism", &sd_text_type, offsetof(sd_mode_result, mechanism)},
    {"cure", &sd_text_type, offsetof(sd_mode_result, cure)},
    {"findings", &sd_findings_type, offsetof(sd_mode_result, findings)},
    {"cured_findings", &sd_findings_type, offsetof(sd_mode_result, cured_findings)},
    {0},
};
const sd_json_type sd_mode_result_type = SD_RECORD_TYPE(sd_mode_result, mode_members);
static const sd_json_type modes_type = SD_LIST_TYPE(&sd_mode_result_type);

static json_t *write_check(const sd_json_type *type, const void *value) {
  const sd_check_result *check = value;
  json_t *json = sd_must(json_object());
  sd_json_set_text(json, "name", check->name);
  SD_AUTO(json_t) *report = sd_report_to_json(check->report);
  json_object_update_missing(json, report);
  sd_json_set_text(json, "output", check->output);
  return json;
}

static bool read_check(const sd_json_type *type, const json_t *json, void *value) {
  sd_check_result *check = value;
  const char *name = sd_json_text(json, "name");
  check->name = sd_copy_text(name ? name : "(unnamed)");
  check->output = sd_copy_text(sd_json_text(json, "output"));
  sd_error err;
  if (sd_report_from_json(json, &check->report, &err) == SD_OK) return true;
  check->report = sd_report_new("unknown");
  sd_strings_add(&check->report->unseen, "%s", err.message);
  return true;
}

static void free_check(const sd_json_type *type, void *value) {
  sd_check_result *check = value;
  free(check->name);
  free(check->output);
  sd_report_free(check->report);
}

static const sd_json_type check_type = {sizeof(sd_check_result), write_check, read_check,
                                        free_check};
static const sd_json_type checks_type = SD_LIST_TYPE(&check_type);

static const sd_json_member optional_members[] = {
    {"signal", &sd_integer_type, offsetof(sd_report, signal)},
    {"series", &sd_plots_type, offsetof(sd_report, series)},
    {"coverage", &sd_coverage_curves_type, offsetof(sd_report, coverage)},
    {"modes", &modes_type, offsetof(sd_report, modes)},
    {0},
};
static const sd_json_member gate_members[] = {{"checks", &checks_type, offsetof(sd_report, checks)},
                                              {0}};
static const sd_json_member probe_members[] = {
    {"checks", &sd_probe_outcomes_type, offsetof(sd_report, probe_checks)}, {0}};

// Two tools have "checks", with different shapes.
static const sd_json_member *tool_members(const sd_report *report) {
  return strcmp(report->tool, "gate") == 0 ? gate_members : probe_members;
}

sd_report *sd_report_new(const char *tool) {
  sd_report *report = sd_alloc(1, sizeof *report);
  report->tool = sd_copy_text(tool);
  report->details = sd_must(json_object());
  return report;
}

void sd_report_free(sd_report *report) {
  if (!report) return;
  sd_members_free(optional_members, report);
  sd_members_free(tool_members(report), report);
  free(report->tool);
  free(report->summary);
  sd_strings_free(&report->command);
  sd_list_free(&sd_findings_type, &report->findings);
  sd_strings_free(&report->unseen);
  sd_strings_free(&report->notes);
  free(report->failure);
  SD_EACH(table, &report->tables) {
    free(table->title);
    sd_strings_free(&table->columns);
    SD_EACH(row, &table->rows) sd_strings_free(row);
    free(table->rows.items);
    SD_EACH(row, &table->tones) sd_strings_free(row);
    free(table->tones.items);
  }
  free(report->tables.items);
  json_decref(report->details);
  free(report);
}

sd_finding *sd_report_add(sd_report *report, sd_finding *finding) {
  *SD_PUSH(&report->findings) = finding;
  return finding;
}

sd_finding *sd_report_find(const sd_report *report, uint64_t fingerprint) {
  SD_EACH(finding, &report->findings) {
    if ((*finding)->fingerprint == fingerprint) return *finding;
  }
  return NULL;
}

void sd_report_set_exit(sd_report *report, int wait_status) {
  if (WIFSIGNALED(wait_status)) report->signal = WTERMSIG(wait_status);
  if (wait_status != 0)
    sd_set_text(&report->failure, "the command %s", sd_describe_exit(wait_status).text);
}

sd_table *sd_report_add_table(sd_report *report, const char *title, const char *const *columns) {
  sd_table *table = SD_PUSH(&report->tables);
  table->title = sd_copy_text(title);
  sd_strings_add_all(&table->columns, columns);
  return table;
}

void sd_table_add_row(sd_table *table, const char *const *cells) {
  sd_strings_add_all(SD_PUSH(&table->rows), cells);
}

void sd_table_set_tone(sd_table *table, size_t column, sd_tone tone) {
  while (table->tones.count < table->rows.count) SD_PUSH(&table->tones);
  sd_strings *row = &table->tones.items[table->rows.count - 1];
  while (row->count <= column) sd_strings_add(row, "%s", sd_tone_name(SD_TONE_PLAIN));
  sd_set_text(&row->items[column], "%s", sd_tone_name(tone));
}

sd_tone sd_table_tone(const sd_table *table, size_t row, size_t column) {
  if (row >= table->tones.count || column >= table->tones.items[row].count) return SD_TONE_PLAIN;
  for (size_t tone = 0; tone < SD_COUNT(tone_names); tone++)
    if (strcmp(table->tones.items[row].items[column], tone_names[tone]) == 0) return (sd_tone)tone;
  return SD_TONE_PLAIN;
}

sd_verdict sd_report_verdict(const sd_report *report) {
  SD_EACH(finding, &report->findings) {
    if ((*finding)->level == SD_LEVEL_ERROR) return SD_VERDICT_FINDINGS;
  }
  if (report->unseen.count) return SD_VERDICT_INCONCLUSIVE;
  return report->failure ? SD_VERDICT_FAILED : SD_VERDICT_CLEAN;
}

const char *sd_check_output_to_show(const sd_check_result *check) {
  sd_verdict verdict = sd_report_verdict(check->report);
  bool explained = verdict == SD_VERDICT_CLEAN || verdict == SD_VERDICT_FINDINGS;
  return explained || !check->output || !*check->output ? NULL : check->output;
}

static void set_strings(json_t *json, const char *key, const sd_strings *strings) {
  if (strings->count) sd_json_set(json, key, sd_json_strings(sd_strings_argv(strings)));
}

static json_t *table_to_json(const sd_table *table) {
  json_t *json = sd_must(json_object());
  sd_json_set_text(json, "title", table->title);
  set_strings(json, "columns", &table->columns);
  json_t *rows = sd_json_set(json, "rows", json_array());
  SD_EACH(row, &table->rows) sd_json_append(rows, sd_json_strings(sd_strings_argv(row)));
  json_t *tones = table->tones.count ? sd_json_set(json, "tones", json_array()) : NULL;
  SD_EACH(row, &table->tones) sd_json_append(tones, sd_json_strings(sd_strings_argv(row)));
  return json;
}

json_t *sd_report_to_json(const sd_report *report) {
  json_t *json = sd_must(json_object());
  sd_json_set_integer(json, "format", SD_REPORT_FORMAT);
  sd_json_set_text(json, "tool", report->tool);
  sd_json_set_text(json, "verdict", sd_verdict_name(sd_report_verdict(report)));
  sd_json_set_text(json, "summary", report->summary);
  set_strings(json, "command", &report->command);
  sd_json_set(json, "seconds", sd_json_number(round(report->seconds * 1e3) / 1e3));
  sd_json_set_text(json, "failure", report->failure);
  set_strings(json, "unseen", &report->unseen);
  set_strings(json, "notes", &report->notes);
  sd_json_set(json, "findings", sd_list_write(&sd_findings_type, &report->findings));
  json_t *tables = report->tables.count ? sd_json_set(json, "tables", json_array()) : NULL;
  SD_EACH(table, &report->tables) sd_json_append(tables, table_to_json(table));
  sd_members_write(optional_members, report, json);
  sd_members_write(tool_members(report), report, json);
  json_object_update_missing(json, report->details);
  return json;
}

static void read_tables(sd_report *report, const json_t *tables) {
  for (size_t i = 0; i < json_array_size(tables); i++) {
    const json_t *json = json_array_get(tables, i);
    sd_table *table = sd_report_add_table(report, sd_json_text(json, "title"), NULL);
    sd_json_read_strings(json_object_get(json, "columns"), &table->columns);
    const json_t *rows = json_object_get(json, "rows");
    for (size_t row = 0; row < json_array_size(rows); row++)
      sd_json_read_strings(json_array_get(rows, row), SD_PUSH(&table->rows));
    const json_t *tones = json_object_get(json, "tones");
    for (size_t row = 0; row < json_array_size(tones); row++)
      sd_json_read_strings(json_array_get(tones, row), SD_PUSH(&table->tones));
  }
}

// Only "verdict" is required of a report, so it may come without the fields that explain it.
static sd_status restore_verdict(sd_report *report, const char *saved, sd_error *err) {
  if (!saved) return sd_fail(err, SD_INVALID, "not a report: it has no \"verdict\"");
  if (strcmp(saved, "inconclusive") == 0 && !report->unseen.count)
    sd_strings_add(&report->unseen, "the saved report does not say what could not be seen");
  if (strcmp(saved, "failed") == 0 && !report->failure)
    sd_set_text(&report->failure, "the command failed");
  const char *derived = sd_verdict_name(sd_report_verdict(report));
  if (strcmp(saved, derived) == 0) return SD_OK;
  return sd_fail(err, SD_INVALID, "the report's verdict is '%.40s', but its contents say '%s'",
                 saved, derived);
}

sd_status sd_report_from_json(const json_t *json, sd_report **out, sd_error *err) {
  static const char *const own_fields[] = {"format",  "tool",     "verdict", "summary",
                                           "command", "seconds",  "failure", "unseen",
                                           "notes",   "findings", "tables"};
  *out = NULL;
  SD_TRY(sd_json_check_format(json, "a report", SD_REPORT_FORMAT, err));
  const json_t *findings = json_object_get(json, "findings");
  if (!sd_json_text(json, "tool") || !json_is_array(findings))
    return sd_fail(err, SD_INVALID, "not a report: it needs a \"tool\" and a list of \"findings\"");
  SD_AUTO(sd_report) *report = sd_report_new(sd_json_text(json, "tool"));
  report->summary = sd_copy_text(sd_json_text(json, "summary"));
  report->failure = sd_copy_text(sd_json_text(json, "failure"));
  report->seconds = sd_json_real(json, "seconds");
  sd_json_read_strings(json_object_get(json, "command"), &report->command);
  sd_json_read_strings(json_object_get(json, "unseen"), &report->unseen);
  sd_json_read_strings(json_object_get(json, "notes"), &report->notes);
  for (size_t i = 0; i < json_array_size(findings); i++) {
    sd_finding *finding = NULL;
    if (sd_finding_from_json(json_array_get(findings, i), &finding, err) != SD_OK)
      return sd_wrap(err, "finding %zu", i + 1);
    sd_report_add(report, finding);
  }
  read_tables(report, json_object_get(json, "tables"));
  SD_TRY(restore_verdict(report, sd_json_text(json, "verdict"), err));
  json_object_update(report->details, (json_t *)json);
  for (size_t i = 0; i < SD_COUNT(own_fields); i++) json_object_del(report->details, own_fields[i]);
  sd_members_take(optional_members, report->details, report);
  sd_members_take(tool_members(report), report->details, report);
  *out = SD_MOVE(report);
  return SD_OK;
}

sd_status sd_report_load(const char *path, sd_report **out, sd_error *err) {
  *out = NULL;
  SD_AUTO(json_t) *json = NULL;
  SD_TRY(sd_json_load(path, SD_REPORT_SIZE_MAX, &json, err));
  return sd_report_from_json(json, out, err) == SD_OK ? SD_OK : sd_wrap(err, "%s", path);
}
