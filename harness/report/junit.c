// JUnit XML: a test case for each check of a gate, and a single one for any other command.
#include "report/checks.h"
#include "report/formats.h"
#include "report/markup.h"
#include "report/terminal.h"

typedef struct suite {
  sd_buffer cases;
  size_t tests, failures, errors;
} suite;

static const sd_finding *first_error(const sd_report *report) {
  SD_EACH(finding, &report->findings) {
    if ((*finding)->level == SD_LEVEL_ERROR) return *finding;
  }
  return NULL;
}

// A check that could not judge is an error, never a skip: most CI systems show a skip as a pass.
static void add_case(suite *all, const char *name, const sd_report *report, const char *output) {
  SD_AUTO_BUFFER text = {0};
  sd_screen screen = sd_plain_screen(&text);
  sd_render_report(&screen, report);
  sd_buffer *out = &all->cases;
  sd_markup(out, "    <testcase classname=\"shakedown.%s\" name=\"%s\" time=\"%.3f\">\n",
            report->tool, name, report->seconds);
  all->tests++;
  const sd_finding *error = first_error(report);
  sd_verdict verdict = sd_report_verdict(report);
  if (error) {
    all->failures++;
    sd_markup(out, "      <failure type=\"%s\" message=\"%s\">%s</failure>\n", error->kind,
              error->summary, sd_buffer_text(&text));
  } else if (verdict != SD_VERDICT_CLEAN) {
    all->errors++;
    sd_markup(out, "      <error type=\"%s\" message=\"%s\">%s</error>\n", sd_verdict_name(verdict),
              report->unseen.count ? report->unseen.items[0] : report->failure,
              sd_buffer_text(&text));
  } else {
    sd_markup(out, "      <system-out>%s</system-out>\n", sd_buffer_text(&text));
  }
  if (output && *output) sd_markup(out, "      <system-err>%s</system-err>\n", output);
  sd_markup(out, "    </testcase>\n");
}

void sd_render_junit(const sd_report *report, sd_buffer *out) {
  suite all = {0};
  SD_AUTO_CHECK_RESULTS checks = sd_report_checks(report);
  SD_EACH(check, &checks) add_case(&all, check->name, check->report, check->output);
  // The file must never look better than the verdict, even if only the gate itself went wrong.
  if (!all.tests ||
      (!all.failures && !all.errors && sd_report_verdict(report) != SD_VERDICT_CLEAN)) {
    SD_AUTO_FREE char *command = sd_describe_command(report);
    add_case(&all, command ? command : report->tool, report, NULL);
  }
  sd_markup(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
            "<testsuites name=\"shakedown\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\""
            " time=\"%.3f\">\n"
            "  <testsuite name=\"shakedown %s\" tests=\"%zu\" failures=\"%zu\" errors=\"%zu\""
            " skipped=\"0\" time=\"%.3f\">\n",
            all.tests, all.failures, all.errors, report->seconds, report->tool, all.tests,
            all.failures, all.errors, report->seconds);
  sd_buffer_append(out, all.cases.data, all.cases.size);
  out->failed |= all.cases.failed;
  sd_buffer_free(&all.cases);
  sd_markup(out, "  </testsuite>\n</testsuites>\n");
}
