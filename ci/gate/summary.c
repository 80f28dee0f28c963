#include "ci/gate/summary.h"

#include "base/text.h"
#include "report/wording.h"

static void mark_origin(const sd_plan *plan, const sd_gate_check *check, sd_finding *finding) {
  sd_set_text(&finding->gate.check, "%s", check->name);
  sd_set_text(&finding->gate.file, "%s", plan->file);
  finding->gate.line = (int64_t)check->line;
}

// The tool's own command lacks the check's folder and variables.
static void complete_repeat(const sd_plan *plan, const sd_gate_check *check, sd_finding *finding) {
  if (finding->repeat && !*plan->folder && !check->env.count) return;
  SD_AUTO_BUFFER line = {0};
  if (finding->repeat) {
    sd_append_command(&line, (const char *const[]){"cd", *plan->folder ? plan->folder : ".", NULL});
    if (check->env.count) sd_buffer_printf(&line, " && export ");
    if (check->env.count) sd_append_command(&line, sd_strings_argv(&check->env));
    sd_set_text(&finding->repeat, "(%s && %s)", sd_buffer_text(&line), finding->repeat);
    return;
  }
  sd_append_command(
      &line, (const char *const[]){"shakedown", "gate", plan->file, "--only", check->name, NULL});
  finding->repeat = sd_copy_text(sd_buffer_text(&line));
}

static void add_findings(const sd_plan *plan, const sd_check_run *run, sd_report *report) {
  SD_EACH(finding, &run->report->findings) {
    mark_origin(plan, run->check, *finding);
    complete_repeat(plan, run->check, *finding);
    SD_AUTO(json_t) *json = sd_finding_to_json(*finding);
    sd_finding *copy = NULL;
    sd_error err;
    if (sd_finding_from_json(json, &copy, &err) != SD_OK) abort();
    sd_report_add(report, copy);
  }
}

static void add_remarks(const sd_check_run *run, sd_report *report) {
  const char *name = run->check->name;
  SD_EACH(unseen, &run->report->unseen) sd_strings_add(&report->unseen, "%s: %s", name, *unseen);
  if (sd_report_verdict(run->report) != SD_VERDICT_CLEAN || run->report->findings.count) {
    SD_EACH(note, &run->report->notes) sd_strings_add(&report->notes, "%s: %s", name, *note);
  }
  if (!run->report->failure) return;
  sd_set_text(&report->failure, "%s%s%s: %s", sd_or_empty(report->failure),
              report->failure ? "\n" : "", name, run->report->failure);
}

static void add_row(const sd_check_run *run, sd_table *table) {
  SD_AUTO_STRINGS listed = {0};
  SD_AUTO_BUFFER kinds = {0};
  SD_EACH(each, &run->report->findings) {
    const sd_finding *finding = *each;
    SD_AUTO_FREE char *kind = finding->level == SD_LEVEL_ERROR
                                  ? sd_format("%s", finding->kind)
                                  : sd_format("%s (%s)", finding->kind, sd_finding_status(finding));
    if (sd_strings_add_once(&listed, kind))
      sd_buffer_printf(&kinds, "%s%s", kinds.size ? ", " : "", kind);
  }
  SD_AUTO_FREE char *time = sd_describe_seconds(run->report->seconds);
  sd_table_add_row(table,
                   (const char *const[]){run->check->name, run->check->invocation.tool->form->key,
                                         sd_verdict_name(sd_report_verdict(run->report)), time,
                                         sd_buffer_text(&kinds), NULL});
  sd_table_set_tone(table, 2, sd_verdict_tone(sd_report_verdict(run->report)));
}

void sd_summarise_checks(const sd_plan *plan, const sd_check_runs *runs, sd_report *report) {
  static const char *const columns[] = {"Check", "Tool", "Verdict", "Time", "Found", NULL};
  sd_table *table = sd_report_add_table(report, "Checks", columns);
  size_t clean = 0;
  SD_EACH(run, runs) {
    add_findings(plan, run, report);
    add_remarks(run, report);
    add_row(run, table);
    SD_AUTO(json_t) *json = sd_report_to_json(run->report);
    sd_check_result *result = SD_PUSH(&report->checks);
    *result = (sd_check_result){sd_copy_text(run->check->name), sd_copy_text(run->output)};
    sd_error err;
    if (sd_report_from_json(json, &result->report, &err) != SD_OK) abort();
    clean += sd_report_verdict(run->report) == SD_VERDICT_CLEAN;
  }
  sd_set_text(&report->summary, "%zu of %zu check%s passed.", clean, runs->count,
              sd_plural(runs->count));
  if (runs->count < plan->checks.count)
    sd_strings_add(&report->notes, "--only left out %zu of the %zu checks",
                   plan->checks.count - runs->count, plan->checks.count);
}
