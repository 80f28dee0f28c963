// GitHub-flavoured Markdown for a CI job's page, which takes at most 1 MiB.
#include "report/formats.h"
#include "report/terminal.h"
#include "report/wrap.h"

enum { ROWS_MAX = 100, DETAILS_MAX = 10, TEXT_WIDTH_MAX = 400, BLOCK_SIZE_MAX = 32 << 10 };
enum { PAGE_SIZE_MAX = 768 << 10 }; // no row or block starts after this

// One line in which nothing is markup, a link or a mention.
static void put_text(sd_buffer *out, const char *text) {
  SD_AUTO_FREE char *flat = sd_format("%s", sd_or_empty(text));
  for (char *end = flat; (end = strchr(end, '\n'));) *end = ' ';
  SD_AUTO_FREE char *line = sd_shorten(flat + strspn(flat, " "), TEXT_WIDTH_MAX);
  for (const char *c = line; *c && c - line < 4 * TEXT_WIDTH_MAX; c++) {
    bool starts_link = (*c == ':' && c[1] == '/') || (*c == '.' && c > line && c[-1] == 'w');
    bool starts_list = strchr("-+=.)", *c) && (size_t)(c - line) == strspn(line, "0123456789");
    if (*c == '@') sd_buffer_printf(out, "<span>@</span>");
    else if (starts_link || starts_list || strchr("\\`*_[]<>&|~#$!", *c))
      sd_buffer_printf(out, "\\%c", *c);
    else sd_buffer_append(out, c, 1);
  }
}

static void put_line(sd_buffer *out, const char *before, const char *text, const char *after) {
  if (out->size > PAGE_SIZE_MAX) return;
  sd_buffer_printf(out, "%s", before);
  put_text(out, text);
  sd_buffer_printf(out, "%s", after);
}

// The fence is longer than any run of backticks inside, so nothing can end the block early.
static void put_block(sd_buffer *out, const char *text) {
  if (out->size > PAGE_SIZE_MAX) return;
  SD_AUTO_STRINGS lines = {0};
  sd_wrap_prose(text, SD_SCREEN_WIDTH, &lines);
  SD_AUTO_BUFFER fence = {0};
  sd_buffer_printf(&fence, "```");
  SD_EACH(line, &lines) {
    while (strstr(*line, sd_buffer_text(&fence))) sd_buffer_printf(&fence, "`");
  }
  sd_buffer_printf(out, "%stext\n", sd_buffer_text(&fence));
  size_t end = out->size + BLOCK_SIZE_MAX;
  SD_EACH(line, &lines) {
    bool cut = out->size + strlen(*line) > end;
    sd_buffer_printf(out, "%s\n", cut ? "..." : *line);
    if (cut) break;
  }
  sd_buffer_printf(out, "%s\n\n", sd_buffer_text(&fence));
}

static void put_row(sd_buffer *out, const sd_table *table, const sd_strings *cells, size_t width) {
  for (size_t i = 0; i < width; i++) {
    const char *cell = i < cells->count ? cells->items[i] : "";
    sd_tone tone = cells == &table->columns
                       ? SD_TONE_PLAIN
                       : sd_table_tone(table, (size_t)(cells - table->rows.items), i);
    bool bold = *cell && (tone == SD_TONE_BAD || tone == SD_TONE_DOUBT);
    put_line(out, bold ? "| **" : "| ", cell, bold ? "** " : " ");
  }
  sd_buffer_printf(out, "|\n");
}

static void put_left_out(sd_buffer *out, size_t count, size_t shown) {
  if (count > shown)
    sd_buffer_printf(out, "... and %zu more, in the JSON and HTML reports.\n\n", count - shown);
}

static void put_table(sd_buffer *out, const sd_table *table) {
  size_t width = table->columns.count < ROWS_MAX ? table->columns.count : ROWS_MAX;
  if (!width || out->size > PAGE_SIZE_MAX) return;
  if (table->title) put_line(out, "### ", table->title, "\n\n");
  put_row(out, table, &table->columns, width);
  for (size_t i = 0; i < width; i++) sd_buffer_printf(out, "|---");
  sd_buffer_printf(out, "|\n");
  for (size_t i = 0; i < table->rows.count && i < ROWS_MAX; i++)
    put_row(out, table, &table->rows.items[i], width);
  sd_buffer_printf(out, "\n");
  put_left_out(out, table->rows.count, ROWS_MAX);
}

static void put_findings(sd_buffer *out, const sd_report *report) {
  if (!report->findings.count) return;
  sd_finding_order order = sd_findings_worst_first(report);
  sd_buffer_printf(out, "### Findings\n\n| Level | Kind | Summary | Fingerprint |\n");
  sd_buffer_printf(out, "|---|---|---|---|\n");
  for (size_t i = 0; i < order.count && i < ROWS_MAX; i++) {
    const sd_finding *finding = order.items[i];
    sd_buffer_printf(out, "| %s ", sd_finding_status(finding));
    put_line(out, "| ", finding->kind, " ");
    put_line(out, "| ", finding->summary, " ");
    sd_buffer_printf(out, "| `%s` |\n", sd_format_fingerprint(finding->fingerprint).text);
  }
  sd_buffer_printf(out, "\n");
  put_left_out(out, order.count, ROWS_MAX);
  for (size_t i = 0; i < order.count && i < DETAILS_MAX; i++) {
    const sd_finding *finding = order.items[i];
    if (sd_finding_accepted(finding)) break;
    SD_AUTO_BUFFER text = {0};
    sd_screen screen = sd_plain_screen(&text);
    sd_render_finding(&screen, finding);
    sd_buffer_printf(out, "<details%s><summary>Details of <code>%s</code></summary>\n\n",
                     i == 0 ? " open" : "", sd_format_fingerprint(finding->fingerprint).text);
    put_block(out, sd_buffer_text(&text));
    sd_buffer_printf(out, "</details>\n\n");
  }
  free(order.items);
}

void sd_render_markdown(const sd_report *report, sd_buffer *out) {
  SD_AUTO_FREE char *verdict = sd_describe_verdict(report);
  SD_AUTO_FREE char *time = sd_describe_seconds(report->seconds);
  SD_AUTO_FREE char *command = sd_describe_command(report);
  put_line(out, "## shakedown ", report->tool, ": ");
  sd_buffer_printf(out, "%s\n\n%s It took %s.\n\n", verdict,
                   sd_explain_verdict(sd_report_verdict(report)), time);
  if (report->summary) put_line(out, "", report->summary, "\n\n");
  if (command) put_block(out, command);
  SD_EACH(unseen, &report->unseen) put_line(out, "**Could not judge:** ", *unseen, "\n\n");
  if (report->failure) put_line(out, "**Failed:** ", report->failure, "\n\n");
  SD_EACH(table, &report->tables) put_table(out, table);
  put_findings(out, report);
  SD_EACH(check, &report->checks) {
    const char *output = sd_check_output_to_show(check);
    if (!output) continue;
    put_line(out, "### The last output of ", check->name, "\n\n");
    put_block(out, output);
  }
  SD_EACH(note, &report->notes) put_line(out, "**Note:** ", *note, "\n\n");
  if (out->size > PAGE_SIZE_MAX)
    sd_buffer_printf(out, "\n\nThe rest is in the JSON and HTML reports.\n");
}
