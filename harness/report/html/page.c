// One HTML file that needs no other. It has no script, and its policy forbids any.
#include "base/program.h"
#include "report/formats.h"
#include "report/html/chart.h"
#include "report/html/finding.h"
#include "report/html/style.h"
#include "report/markup.h"

enum { OPEN_FINDINGS = 3, UNGROUPED_MAX = 20, SHORT_CELL = 28 };

static void put_remark(sd_tone tone, const char *label, const char *text, sd_buffer *out) {
  if (text)
    sd_markup(out, "<p class=\"remark %s\"><b>%s</b> %s</p>\n", sd_tone_name(tone), label, text);
}

static void put_subject(const sd_report *report, sd_buffer *out) {
  SD_AUTO_FREE char *command = sd_describe_command(report);
  if (report->summary) sd_markup(out, "<p>%s</p>", report->summary);
  if (command) sd_markup(out, "<pre>%s</pre>", command);
}

static void put_troubles(const sd_report *report, sd_buffer *out) {
  SD_EACH(unseen, &report->unseen) put_remark(SD_TONE_DOUBT, "Could not judge:", *unseen, out);
  put_remark(SD_TONE_BAD, "Failed:", report->failure, out);
}

static void put_table(const sd_table *table, sd_buffer *out) {
  if (table->title) sd_markup(out, "<h2>%s</h2>\n", table->title);
  sd_markup(out, "<div class=\"scroll\"><table><tr>");
  SD_EACH(column, &table->columns) sd_markup(out, "<th>%s</th>", *column);
  for (size_t row = 0; row < table->rows.count; row++) {
    sd_markup(out, "</tr>\n<tr>");
    for (size_t column = 0; column < table->rows.items[row].count; column++) {
      const char *cell = table->rows.items[row].items[column];
      sd_markup(out, "<td class=\"%s %s\">%s</td>", sd_tone_name(sd_table_tone(table, row, column)),
                strlen(cell) <= SHORT_CELL ? "short" : "long", cell);
    }
  }
  sd_markup(out, "</tr></table></div>\n");
}

static bool same_group(const sd_finding *a, const sd_finding *b) {
  return sd_finding_tone(a) == sd_finding_tone(b) && strcmp(a->kind, b->kind) == 0;
}

// Shows the findings of the first one's kind and level in one fold, and takes them off the list.
static void put_group(const sd_finding **findings, size_t count, sd_buffer *out) {
  const sd_finding *first = findings[0];
  size_t members = 0;
  for (size_t i = 0; i < count; i++) members += findings[i] && same_group(findings[i], first);
  sd_markup(out,
            "<details class=\"card\"><summary><span class=\"tag %s\">%s</span> <b>%s</b> "
            "%zu finding%s</summary>\n",
            sd_tone_name(sd_finding_tone(first)), sd_finding_status(first), first->kind, members,
            sd_plural(members));
  for (size_t i = 0; i < count; i++)
    if (findings[i] && same_group(findings[i], first))
      sd_html_finding(SD_MOVE(findings[i]), members == 1, out);
  sd_markup(out, "</details>\n");
}

static void put_findings(const sd_report *report, sd_buffer *out) {
  sd_finding_order order = sd_findings_worst_first(report);
  if (order.count) sd_markup(out, "<h2>Findings</h2>\n");
  for (size_t i = 0; i < order.count; i++) {
    if (!order.items[i]) continue;
    if (order.count > UNGROUPED_MAX) put_group(order.items + i, order.count - i, out);
    else
      sd_html_finding(order.items[i], i < OPEN_FINDINGS && !sd_finding_accepted(order.items[i]),
                      out);
  }
  free(order.items);
}

static void put_mode(const sd_mode_result *mode, sd_buffer *out) {
  sd_markup(out,
            "<details class=\"card\"><summary><b>%s</b> %s</summary><dl><dt>Source</dt><dd>%s</dd>"
            "<dt>Mechanism</dt><dd>%s</dd><dt>Cure</dt><dd>%s</dd></dl>\n",
            mode->id, mode->kind, mode->source, mode->mechanism, mode->cure);
  SD_EACH(finding, &mode->findings) sd_html_finding(*finding, true, out);
  if (mode->cured_findings.count) sd_markup(out, "<p>With the cure in place:</p>");
  SD_EACH(finding, &mode->cured_findings) sd_html_finding(*finding, true, out);
  sd_markup(out, "</details>\n");
}

// What a tool measured, beyond its findings and tables.
static void put_evidence(const sd_report *report, sd_buffer *out) {
  if (report->series.count) sd_markup(out, "<h2>Resources of the whole process tree</h2>\n");
  sd_draw_totals(&report->series, out);
  if (report->coverage.count) sd_markup(out, "<h2>Edges covered</h2>\n");
  sd_draw_coverage(&report->coverage, out);
  if (report->modes.count) sd_markup(out, "<h2>What the detectors said</h2>\n");
  SD_EACH(mode, &report->modes) put_mode(mode, out);
}

static void put_notes(const sd_report *report, sd_buffer *out) {
  SD_EACH(note, &report->notes) put_remark(SD_TONE_PLAIN, "Note:", *note, out);
}

// Its findings are the gate's too, and have been shown.
static void put_check(const sd_check_result *check, sd_buffer *out) {
  sd_verdict verdict = sd_report_verdict(check->report);
  sd_markup(out,
            "<details class=\"card check\"%s><summary><span class=\"tag %s\">%s</span> <b>%s</b> "
            "<span class=\"faint\">%s</span></summary>\n",
            sd_check_output_to_show(check) ? " open" : "", sd_tone_name(sd_verdict_tone(verdict)),
            sd_verdict_name(verdict), check->name, check->report->tool);
  put_subject(check->report, out);
  put_troubles(check->report, out);
  SD_EACH(table, &check->report->tables) put_table(table, out);
  put_evidence(check->report, out);
  put_notes(check->report, out);
  if (check->output)
    sd_markup(out, "<p class=\"faint\">Its last output:</p><pre>%s</pre>", check->output);
  sd_markup(out, "</details>\n");
}

static void put_head(const sd_report *report, sd_buffer *out) {
  sd_verdict verdict = sd_report_verdict(report);
  SD_AUTO_FREE char *described = sd_describe_verdict(report);
  SD_AUTO_FREE char *time = sd_describe_seconds(report->seconds);
  sd_markup(out,
            "<!DOCTYPE html>\n<html lang=\"en\"><head><meta charset=\"utf-8\">\n"
            "<meta http-equiv=\"Content-Security-Policy\" "
            "content=\"default-src 'none'; style-src 'unsafe-inline'\">\n"
            "<meta name=\"viewport\" content=\"width=device-width,initial-scale=1\">\n"
            "<title>shakedown %s: %s</title>\n",
            report->tool, described);
  sd_buffer_printf(out, "<style>\n%s</style></head>\n", sd_html_style);
  sd_markup(out,
            "<body><header class=\"%s\"><h1><small>shakedown %s:</small> %s</h1>"
            "<p class=\"faint\">%s It took %s.</p>",
            sd_tone_name(sd_verdict_tone(verdict)), report->tool, described,
            sd_explain_verdict(verdict), time);
  put_subject(report, out);
  sd_markup(out, "</header>\n");
}

void sd_render_html(const sd_report *report, sd_buffer *out) {
  put_head(report, out);
  sd_markup(out, "<main>\n");
  put_troubles(report, out);
  SD_EACH(table, &report->tables) put_table(table, out);
  put_findings(report, out);
  put_evidence(report, out);
  if (report->checks.count) sd_markup(out, "<h2>Each check</h2>\n");
  SD_EACH(check, &report->checks) put_check(check, out);
  if (report->notes.count) sd_markup(out, "<h2>Notes</h2>\n");
  put_notes(report, out);
  sd_markup(out, "</main><footer>Written by shakedown %s.</footer></body></html>\n", sd_version());
}
