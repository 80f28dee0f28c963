// JUnit XML: a test case for each check of a gate or a probe, and one for any other command.
#include "report/formats.h"
#include "report/markup.h"
#include "report/terminal.h"

typedef enum outcome { PASSED, FAILURE, ERROR, SKIPPED, OUTCOME_COUNT } outcome;

typedef struct test_case {
  const char *tool, *name;
  double seconds;
  outcome result;
  const char *type, *message, *text, *output;
} test_case;

typedef struct suite {
  sd_buffer cases;
  size_t count, outcomes[OUTCOME_COUNT];
} suite;

static void add_case(suite *all, const test_case *each) {
  sd_buffer *out = &all->cases;
  all->count++;
  all->outcomes[each->result]++;
  sd_markup(out, "    <testcase classname=\"shakedown.%s\" name=\"%s\" time=\"%.3f\">\n",
            each->tool, each->name, each->seconds);
  const char *element = each->result == FAILURE ? "failure" : "error";
  if (each->result == PASSED) sd_markup(out, "      <system-out>%s</system-out>\n", each->text);
  else if (each->result == SKIPPED)
    sd_markup(out, "      <skipped message=\"%s\">%s</skipped>\n", each->message, each->message);
  else
    sd_markup(out, "      <%s type=\"%s\" message=\"%s\">%s</%s>\n", element, each->type,
              each->message, each->text, element);
  if (each->output) sd_markup(out, "      <system-err>%s</system-err>\n", each->output);
  sd_markup(out, "    </testcase>\n");
}

// The first error, of the probe's `check` unless that is NULL.
static const sd_finding *first_error(const sd_report *report, const char *check) {
  SD_EACH(each, &report->findings) {
    const char *its_check = sd_or_empty((*each)->check);
    if ((*each)->level == SD_LEVEL_ERROR && (!check || strcmp(its_check, check) == 0)) return *each;
  }
  return NULL;
}

// A run that could not judge is an error, never a skip: most CI systems show a skip as a pass.
static void add_report(suite *all, const char *name, const sd_report *report, const char *output) {
  SD_AUTO_BUFFER text = {0};
  sd_screen screen = sd_plain_screen(&text);
  sd_render_report(&screen, report);
  const sd_finding *error = first_error(report, NULL);
  sd_verdict verdict = sd_report_verdict(report);
  const char *trouble = report->unseen.count ? report->unseen.items[0] : report->failure;
  add_case(all, &(test_case){.tool = report->tool,
                             .name = name,
                             .seconds = report->seconds,
                             .result = error     ? FAILURE
                                       : trouble ? ERROR
                                                 : PASSED,
                             .type = error ? error->kind : sd_verdict_name(verdict),
                             .message = error ? error->summary : trouble,
                             .text = sd_buffer_text(&text),
                             .output = output});
}

static void add_probe_check(suite *all, const sd_report *report, const sd_probe_outcome *check) {
  static const char *const verdicts[] = {
      [PASSED] = "clean", [FAILURE] = "findings", [ERROR] = "inconclusive", [SKIPPED] = "skipped"};
  const char *verdict = sd_or_empty(check->verdict);
  const char *detail = check->detail;
  test_case each = {report->tool,    sd_or_empty(check->name), check->seconds,
                    .type = verdict, .message = detail,        .text = detail};
  bool known = false;
  for (size_t i = 0; i < SD_COUNT(verdicts) && !known; i++) {
    known = strcmp(verdict, verdicts[i]) == 0;
    each.result = (outcome)i;
  }
  if (!known) return;
  SD_AUTO_BUFFER text = {0};
  const sd_finding *error = first_error(report, each.name);
  if (error) {
    sd_screen screen = sd_plain_screen(&text);
    sd_render_finding(&screen, error);
    each.type = error->kind;
    each.message = error->summary;
    each.text = sd_buffer_text(&text);
  }
  add_case(all, &each);
}

static void add_cases(suite *all, const sd_report *report) {
  SD_EACH(check, &report->checks) add_report(all, check->name, check->report, check->output);
  SD_EACH(check, &report->probe_checks) add_probe_check(all, report, check);
  // The file must never look better than the verdict, even if no one check is to blame.
  bool all_well = !all->outcomes[FAILURE] && !all->outcomes[ERROR];
  if (all->count && (!all_well || sd_report_verdict(report) == SD_VERDICT_CLEAN)) return;
  SD_AUTO_FREE char *command = sd_describe_command(report);
  add_report(all, command ? command : report->tool, report, NULL);
}

void sd_render_junit(const sd_report *report, sd_buffer *out) {
  suite all = {0};
  add_cases(&all, report);
  SD_AUTO_FREE char *totals =
      sd_format("tests=\"%zu\" failures=\"%zu\" errors=\"%zu\" time=\"%.3f\"", all.count,
                all.outcomes[FAILURE], all.outcomes[ERROR], report->seconds);
  sd_buffer_printf(out,
                   "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                   "<testsuites name=\"shakedown\" %s>\n  <testsuite %s",
                   totals, totals);
  sd_markup(out, " skipped=\"%zu\" name=\"shakedown %s\">\n", all.outcomes[SKIPPED], report->tool);
  sd_buffer_append(out, all.cases.data, all.cases.size);
  out->failed |= all.cases.failed;
  sd_buffer_free(&all.cases);
  sd_markup(out, "  </testsuite>\n</testsuites>\n");
}
