#include "report/terminal.h"

#include "base/ci_log.h"
#include "report/folding.h"
#include "report/stacks.h"
#include "report/wrap.h"

enum {
  LABEL_END = 12,
  FRAME_INDENT = 6,
  ENTRIES_MAX = 24,
  STACKS_MAX = 10,
  MINOR_STACKS_MAX = 2,
  NATIVE_FRAMES_MAX = 12,
  FUNCTION_WIDTH_MAX = 140,
  FULL_FINDINGS_MAX = 20,
  FINDINGS_MAX = 100,
  OUTPUT_LINES_MAX = 20,
};

static void put_label(const sd_screen *screen, sd_style style, const char *label) {
  sd_buffer_printf(screen->out, "  ");
  sd_screen_put(screen, style, label);
  sd_buffer_printf(screen->out, "%*s", LABEL_END - 2 - (int)strlen(label), "");
}

static void put_indented(const sd_screen *screen, size_t indent, sd_style style, const char *text) {
  sd_buffer_printf(screen->out, "%*s", (int)indent, "");
  sd_screen_paragraph(screen, indent, style, text);
}

static void put_left_out(const sd_screen *screen, size_t indent, size_t count, const char *what) {
  SD_AUTO_FREE char *text = sd_format("... and %zu more %s%s, in the --json and --html reports",
                                      count, what, sd_plural(count));
  put_indented(screen, indent, SD_STYLE_FAINT, text);
}

static void put_shell(const sd_screen *screen, const char *command) {
  SD_AUTO_STRINGS lines = {0};
  sd_wrap_shell(command, LABEL_END, screen->width, &lines);
  SD_EACH(line, &lines) {
    sd_append_log_safe(screen->out, sd_bytes_of(*line), SD_ESCAPE_SHELL);
    sd_buffer_printf(screen->out, "\n");
  }
}

static void put_part(const sd_screen *screen, const sd_part *part) {
  size_t count = part->entries.count;
  for (size_t i = 0; i < count && i < ENTRIES_MAX; i++) {
    put_label(screen, SD_STYLE_LABEL, i == 0 ? part->label : "");
    char mark[32] = "";
    if (count > 1 && part->style == SD_PART_LIST) snprintf(mark, sizeof mark, "- ");
    if (count > 1 && part->style == SD_PART_STEPS)
      snprintf(mark, sizeof mark, "%*zu. ", count > 9 ? 2 : 1, i + 1);
    sd_screen_put(screen, SD_STYLE_FAINT, mark);
    const char *entry = part->entries.items[i];
    if (part->style == SD_PART_SHELL) put_shell(screen, entry);
    else sd_screen_paragraph(screen, LABEL_END + strlen(mark), SD_STYLE_PLAIN, entry);
  }
  if (count > ENTRIES_MAX) put_left_out(screen, LABEL_END, count - ENTRIES_MAX, "line");
}

static void put_frame(const sd_screen *screen, const sd_frame *frame, bool marked) {
  SD_AUTO_FREE char *function =
      frame->function ? sd_shorten(frame->function, FUNCTION_WIDTH_MAX) : NULL;
  sd_frame shown = *frame;
  shown.function = function;
  SD_AUTO_FREE char *place = sd_frame_describe(&shown);
  sd_buffer_printf(screen->out, "%*s", FRAME_INDENT, marked ? "> " : "");
  sd_style style = sd_frame_is_users(frame) ? SD_STYLE_PLAIN : SD_STYLE_FAINT;
  sd_screen_paragraph(screen, FRAME_INDENT + 2, marked ? SD_STYLE_BOLD : style, place);
}

static void put_stack(const sd_screen *screen, const sd_stack_group *group) {
  const sd_stack *stack = group->stack;
  SD_AUTO_FREE char *heading = sd_describe_stack_group(group);
  put_indented(screen, 2, SD_STYLE_LABEL, heading);
  const sd_frame *own = sd_stack_own_frame(stack);
  SD_AUTO_STACK_ROWS rows = sd_fold_stack(stack, NATIVE_FRAMES_MAX);
  SD_EACH(row, &rows) {
    SD_AUTO_FREE char *fold = row->fold ? sd_format("... %s", row->fold) : NULL;
    if (fold) put_indented(screen, FRAME_INDENT, SD_STYLE_FAINT, fold);
    else put_frame(screen, row->frames, row->frames == own && sd_frame_is_own_code(own));
  }
}

static void put_heading(const sd_screen *screen, const sd_finding *finding) {
  SD_AUTO_FREE char *kind = sd_shorten(finding->kind, 22);
  SD_AUTO_FREE char *title = sd_format("%s: %s", sd_finding_status(finding), kind);
  sd_screen_put(screen, sd_tone_style(sd_finding_tone(finding)), title);
  sd_buffer_printf(screen->out, " (%s)  ", sd_certainty_name(finding->certainty));
  SD_AUTO_FREE char *fingerprint =
      sd_format("%s", sd_format_fingerprint(finding->fingerprint).text);
  sd_screen_put(screen, SD_STYLE_FAINT, fingerprint);
  sd_buffer_printf(screen->out, "\n");
  if (finding->summary && *finding->summary)
    put_indented(screen, 2, SD_STYLE_BOLD, finding->summary);
}

void sd_render_finding(const sd_screen *screen, const sd_finding *finding) {
  put_heading(screen, finding);
  SD_AUTO_PARTS parts = sd_finding_parts(finding);
  if (parts.count) sd_buffer_printf(screen->out, "\n");
  SD_EACH(part, &parts) put_part(screen, part);
  // Nearly every Python job has a warning about growth, which must not bury the rest.
  bool is_minor = finding->level == SD_LEVEL_WARNING && finding->growth.unit;
  SD_AUTO_STACK_GROUPS stacks = sd_group_stacks(finding, is_minor ? MINOR_STACKS_MAX : STACKS_MAX);
  if (stacks.groups.count) sd_buffer_printf(screen->out, "\n");
  SD_EACH(group, &stacks.groups) put_stack(screen, group);
  if (stacks.left_out) put_left_out(screen, 2, stacks.left_out, "stack");
}

static void put_findings(const sd_screen *screen, const sd_report *report) {
  sd_finding_order order = sd_findings_worst_first(report);
  for (size_t i = 0; i < order.count && i < FINDINGS_MAX; i++) {
    const char *reason = sd_finding_accepted(order.items[i]);
    if (reason || i >= FULL_FINDINGS_MAX) put_heading(screen, order.items[i]);
    else sd_render_finding(screen, order.items[i]);
    if (reason) {
      put_label(screen, SD_STYLE_LABEL, "Reason");
      sd_screen_paragraph(screen, LABEL_END, SD_STYLE_PLAIN, reason);
    }
    sd_buffer_printf(screen->out, "\n");
  }
  if (order.count > FINDINGS_MAX) put_left_out(screen, 0, order.count - FINDINGS_MAX, "finding");
  free(order.items);
}

static void put_output(const sd_screen *screen, const sd_check_result *check) {
  const char *output = sd_check_output_to_show(check);
  if (!output) return;
  SD_AUTO_FREE char *heading = sd_format("The last output of '%s'", check->name);
  sd_screen_paragraph(screen, 0, SD_STYLE_BOLD, heading);
  SD_AUTO_STRINGS lines = {0};
  sd_wrap_prose(output, screen->width - 4, &lines);
  size_t first = lines.count > OUTPUT_LINES_MAX ? lines.count - OUTPUT_LINES_MAX : 0;
  for (size_t i = first; i < lines.count; i++)
    sd_buffer_printf(screen->out, "  | %s\n", lines.items[i]);
  sd_buffer_printf(screen->out, "\n");
}

static void put_remark(const sd_screen *screen, sd_style style, const char *label,
                       const char *text) {
  sd_screen_put(screen, style, label);
  sd_screen_paragraph(screen, strlen(label), SD_STYLE_PLAIN, text);
}

static void put_verdict(const sd_screen *screen, const sd_report *report) {
  SD_EACH(note, &report->notes) put_remark(screen, SD_STYLE_LABEL, "note: ", *note);
  SD_EACH(unseen, &report->unseen) {
    put_remark(screen, sd_tone_style(SD_TONE_DOUBT), "could not judge: ", *unseen);
  }
  if (report->failure) put_remark(screen, sd_tone_style(SD_TONE_BAD), "failed: ", report->failure);
  if (report->summary) sd_screen_paragraph(screen, 0, SD_STYLE_PLAIN, report->summary);
  SD_AUTO_FREE char *verdict = sd_describe_verdict(report);
  SD_AUTO_FREE char *time = sd_describe_seconds(report->seconds);
  sd_set_text(&verdict, "shakedown %s: %s in %s", report->tool, verdict, time);
  sd_screen_paragraph(screen, 0, sd_tone_style(sd_verdict_tone(sd_report_verdict(report))),
                      verdict);
}

void sd_render_report(const sd_screen *screen, const sd_report *report) {
  put_findings(screen, report);
  SD_EACH(check, &report->checks) put_output(screen, check);
  SD_EACH(table, &report->tables) {
    sd_screen_table(screen, table);
    sd_buffer_printf(screen->out, "\n");
  }
  put_verdict(screen, report);
}

sd_status sd_print_report(const sd_report *report, sd_error *err) {
  SD_AUTO_BUFFER text = {0};
  sd_screen screen = sd_screen_for(stderr, &text);
  // A blank line parts findings and tables from the watched command's output.
  if (report->findings.count || report->tables.count) sd_buffer_printf(&text, "\n");
  sd_render_report(&screen, report);
  SD_TRY(sd_buffer_check(&text, err));
  return sd_write_log(STDERR_FILENO, sd_buffer_text(&text), err);
}
