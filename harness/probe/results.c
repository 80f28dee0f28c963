#include "probe/results.h"

#include <stdio.h>

#include "probe/devices.h"

typedef struct row {
  const char *result; // for people
  const char *verdict;
  const char *detail;
  double seconds;
  double recovery_s; // negative if there was none
  sd_tone tone;
} row;

sd_results sd_results_open(sd_report *report) {
  sd_report_add_table(report, "Checks",
                      (const char *[]){"Check", "Result", "Recovery", "Time", "Detail", NULL});
  sd_json_set(report->details, "checks", json_array());
  return (sd_results){report, report->tables.count - 1, .last_made = sd_check_at(0)->name};
}

void sd_results_begin(sd_results *results) {
  results->start_ns = sd_now_ns();
  results->findings_before = results->report->findings.count;
  results->unseen_before = results->report->unseen.count;
}

static void add_row(sd_results *results, const sd_check *check, row values) {
  char recovery[32] = "", time[32] = "";
  if (values.recovery_s >= 0) snprintf(recovery, sizeof recovery, "%.3f s", values.recovery_s);
  if (values.seconds > 0) snprintf(time, sizeof time, "%.1f s", values.seconds);
  sd_table_add_row(
      &results->report->tables.items[results->table],
      (const char *[]){check->name, values.result, recovery, time, values.detail, NULL});
  sd_table_set_tone(&results->report->tables.items[results->table], 1, values.tone);
  sd_probe_outcome *outcome = SD_PUSH(&results->report->probe_checks);
  *outcome = (sd_probe_outcome){.name = sd_copy_text(check->name),
                                .verdict = sd_copy_text(values.verdict),
                                .detail = sd_copy_text(values.detail),
                                .seconds = values.seconds};
  json_t *entry = sd_record_details(&outcome->record);
  sd_json_set_text(entry, "result", values.result);
  if (values.recovery_s >= 0) sd_json_set(entry, "recovery_s", sd_json_number(values.recovery_s));
  results->count++;
}

static const sd_finding *worst_finding(const sd_results *results) {
  const sd_finding *worst = NULL;
  for (size_t i = results->findings_before; i < results->report->findings.count; i++) {
    const sd_finding *finding = results->report->findings.items[i];
    if (!worst || (finding->level == SD_LEVEL_ERROR && worst->level != SD_LEVEL_ERROR))
      worst = finding;
  }
  return worst;
}

void sd_results_add(sd_results *results, const sd_probe *probe, sd_status status,
                    const sd_error *err) {
  const sd_check_state *now = &probe->now;
  const sd_finding *finding = worst_finding(results);
  const sd_strings *unseen = &results->report->unseen;
  SD_AUTO_FREE char *tally = sd_format("recovered %zu times", now->recovery_count);
  row values = {"ok",
                "clean",
                now->remark               ? now->remark
                : now->recovery_count > 1 ? tally
                                          : "",
                sd_seconds_since(results->start_ns),
                status == SD_OK ? now->slowest_s : -1,
                SD_TONE_GOOD};
  if (finding && finding->level == SD_LEVEL_ERROR) {
    values = (row){finding->kind,  "findings",        finding->summary,
                   values.seconds, values.recovery_s, SD_TONE_BAD};
    results->failed++;
  } else if (status == SD_ABSENT) {
    values = (row){"skipped", "skipped", err->message, 0, -1, SD_TONE_DOUBT};
  } else if (status != SD_OK || unseen->count > results->unseen_before) {
    const char *cause = status != SD_OK ? err->message : unseen->items[results->unseen_before];
    values = (row){"inconclusive", "inconclusive", cause, values.seconds, -1, SD_TONE_DOUBT};
  } else {
    if (finding)
      values = (row){"warning",      "clean",           finding->summary,
                     values.seconds, values.recovery_s, SD_TONE_DOUBT};
    results->passed++;
  }
  if (status != SD_ABSENT) results->last_made = now->check->name;
  add_row(results, now->check, values);
}

void sd_results_add_not_run(sd_results *results, const sd_check *check) {
  add_row(results, check, (row){"not run", "skipped", "", 0, -1, SD_TONE_DOUBT});
}

void sd_results_close(const sd_results *results, const sd_probe *probe) {
  const sd_probe_settings *settings = probe->settings;
  sd_set_text(&results->report->summary,
              "%zu checks passed, %zu failed and %zu were not made on the %s at %s (%s dialect, "
              "accelerator: %s)",
              results->passed, results->failed, results->count - results->passed - results->failed,
              settings->through_tracker ? "tracker" : "server",
              sd_address_format(&settings->address).text, mrt_dialect_name(probe->dialect),
              probe->accelerator.device_type == kDLCPU ? "none"
                                                       : sd_device_format(probe->accelerator).text);
}

char *sd_describe_needs(unsigned needs) {
  static const struct {
    sd_need need;
    const char *name;
  } names[] = {{SD_NEEDS_KERNEL, "a kernel"},   {SD_NEEDS_TRACKER, "--tracker"},
               {SD_NEEDS_PROCESSES, "--start"}, {SD_NEEDS_TRACKER_COMMAND, "--start-tracker"},
               {SD_NEEDS_LONG, "--long"},       {SD_NEEDS_SEED, "--seed"}};
  SD_AUTO_BUFFER text = {0};
  for (size_t i = 0; i < SD_COUNT(names); i++)
    if (needs & names[i].need)
      sd_buffer_printf(&text, "%s%s", text.size ? ", " : "", names[i].name);
  return sd_copy_text(sd_buffer_text(&text));
}

void sd_probe_list(sd_report *report) {
  sd_table *table =
      sd_report_add_table(report, "Checks", (const char *[]){"Check", "Fault", "Needs", NULL});
  json_t *list = sd_json_set(report->details, "checks", json_array());
  for (size_t i = 0; sd_check_at(i); i++) {
    const sd_check *check = sd_check_at(i);
    SD_AUTO_FREE char *needs = sd_describe_needs(check->needs);
    sd_table_add_row(table, (const char *[]){check->name, check->fault, needs, NULL});
    json_t *entry = sd_json_append(list, json_object());
    sd_json_set_text(entry, "name", check->name);
    sd_json_set_text(entry, "row", check->fault_id);
    sd_json_set_text(entry, "fault", check->fault);
    sd_json_set_text(entry, "needs", needs);
  }
}
