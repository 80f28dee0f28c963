#include "report/terminal.h"
#include "suite/suite.h"

// pytest puts a few characters before each line.
enum { TEXT_WIDTH = 96 };

// Below each test and fixture lie some thirty frames of pytest's hooks, which are always the same.
static void drop_hook_frames(sd_stack *stack) {
  SD_AUTO_STACK whole = *stack;
  *stack = (sd_stack){whole.pid, whole.tid, SD_MOVE(whole.title)};
  SD_EACH(frame, &whole.frames) {
    bool is_hook = frame->python && frame->file && strstr(frame->file, "/pluggy/");
    if (is_hook && sd_stack_user_frame(stack)) return;
    sd_stack_add_frame(stack, frame);
  }
}

json_t *sd_conclude_test(const char *test, sd_report *found, sd_baseline *baseline,
                         sd_report *report) {
  sd_baseline_apply(baseline, "pytest", found);
  SD_EACH(entry, &baseline->entries) entry->matches.count = 0;
  SD_AUTO_BUFFER text = {0};
  sd_screen screen = {&text, TEXT_WIDTH};
  json_t *result = sd_must(json_object());
  SD_EACH(each, &found->findings) {
    sd_finding *finding = *each;
    if (test) sd_set_text(&finding->phase, "%s", test);
    SD_EACH(stack, &finding->stacks) drop_hook_frames(stack);
    if (finding->level == SD_LEVEL_ERROR && !json_object_get(result, "error")) {
      SD_AUTO_FREE char *headline = sd_format("%s: %s", finding->kind, finding->summary);
      sd_json_set_text(result, "error", headline);
    }
    sd_json_set_text(result, "accepted", finding->accepted.reason);
    if (text.size) sd_buffer_printf(&text, "\n");
    sd_render_finding(&screen, finding);
    sd_report_add(report, finding);
  }
  found->findings.count = 0;
  sd_json_set_text(result, "text", sd_buffer_text(&text));
  return result;
}
