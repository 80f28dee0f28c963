#include "report/html/finding.h"

#include "report/folding.h"
#include "report/html/chart.h"
#include "report/html/graph.h"
#include "report/kinds.h"
#include "report/markup.h"
#include "report/stacks.h"

enum { STACKS_MAX = 600, OPEN_STACKS = 3, OPEN_ENTRIES = 12 };

static void put_list(const sd_part *part, size_t first, size_t end, sd_buffer *out) {
  if (part->style == SD_PART_STEPS) sd_markup(out, "<ol start=\"%zu\">", first + 1);
  else sd_markup(out, "<ul>");
  for (size_t i = first; i < end; i++) sd_markup(out, "<li>%s</li>", part->entries.items[i]);
  sd_markup(out, "</%s>", part->style == SD_PART_STEPS ? "ol" : "ul");
}

static void put_part(const sd_part *part, sd_buffer *out) {
  size_t count = part->entries.count;
  sd_markup(out, "<dt>%s</dt><dd>", part->label);
  if (part->style == SD_PART_SHELL) sd_markup(out, "<pre>%s</pre>", part->entries.items[0]);
  else if (count == 1) sd_markup(out, "%s", part->entries.items[0]);
  else put_list(part, 0, count < OPEN_ENTRIES ? count : OPEN_ENTRIES, out);
  if (count > OPEN_ENTRIES) {
    sd_markup(out, "<details><summary class=\"faint\">%zu more</summary>", count - OPEN_ENTRIES);
    put_list(part, OPEN_ENTRIES, count, out);
    sd_markup(out, "</details>");
  }
  sd_markup(out, "</dd>\n");
}

static void put_frame(const sd_frame *frame, bool marked, sd_buffer *out) {
  SD_AUTO_FREE char *place = sd_frame_describe(frame);
  const char *style = marked && sd_frame_is_own_code(frame) ? "own"
                      : sd_frame_is_users(frame)            ? ""
                                                            : "faint";
  sd_markup(out, "<div class=\"%s\" title=\"%s\">%s</div>", style,
            frame->file ? frame->file : frame->module, place);
}

static void put_stack(const sd_stack_group *group, bool open, sd_buffer *out) {
  const sd_stack *stack = group->stack;
  const sd_frame *own = sd_stack_own_frame(stack);
  SD_AUTO_FREE char *heading = sd_describe_stack_group(group);
  sd_markup(out, "<details class=\"stack\"%s><summary>%s</summary><div class=\"frames\">",
            open ? " open" : "", heading);
  SD_AUTO_STACK_ROWS rows = sd_fold_stack(stack, SIZE_MAX);
  SD_EACH(row, &rows) {
    if (row->fold) sd_markup(out, "<details><summary>%s</summary>", row->fold);
    for (size_t i = 0; i < row->count; i++) put_frame(&row->frames[i], &row->frames[i] == own, out);
    if (row->fold) sd_markup(out, "</details>");
  }
  sd_markup(out, "</div></details>\n");
}

static void put_stacks(const sd_finding *finding, sd_buffer *out) {
  SD_AUTO_STACK_GROUPS stacks = sd_group_stacks(finding, STACKS_MAX);
  for (size_t i = 0; i < stacks.groups.count; i++) {
    if (i == OPEN_ENTRIES)
      sd_markup(out, "<details><summary class=\"faint\">%zu more stacks</summary>",
                stacks.groups.count - i);
    put_stack(&stacks.groups.items[i], i < OPEN_STACKS, out);
  }
  if (stacks.left_out) sd_markup(out, "<p>%zu more are in the JSON report.</p>", stacks.left_out);
  if (stacks.groups.count > OPEN_ENTRIES) sd_markup(out, "</details>");
}

void sd_html_finding(const sd_finding *finding, bool open, sd_buffer *out) {
  // What a kind means is often a cause, and must not be stated as fact for a mere possibility.
  bool in_doubt = finding->cause.summary && !finding->cause.seen;
  const char *meaning = in_doubt ? NULL : sd_kind_named(finding->kind)->meaning;
  sd_markup(out,
            "<details class=\"card finding\"%s><summary><span class=\"tag %s\">%s</span> "
            "<b>%s</b> %s</summary>\n<p class=\"faint\">%s Certainty: %s. Fingerprint: "
            "<code>%s</code></p>\n",
            open ? " open" : "", sd_tone_name(sd_finding_tone(finding)), sd_finding_status(finding),
            finding->kind, finding->summary, meaning, sd_certainty_name(finding->certainty),
            sd_format_fingerprint(finding->fingerprint).text);
  sd_draw_graph(&finding->graph, out);
  sd_draw_growth(&finding->series, out);
  SD_AUTO_PARTS parts = sd_finding_parts(finding);
  sd_markup(out, "<dl>\n");
  SD_EACH(part, &parts) put_part(part, out);
  sd_markup(out, "</dl>\n");
  put_stacks(finding, out);
  sd_markup(out, "</details>\n");
}
