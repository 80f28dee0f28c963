#include "replay/judge.h"

#include "testing/test.h"

SD_TEST(a_catch_needs_the_kind_the_certainty_and_the_culprit) {
  static const sd_mode mode = {
      .kind = "spin", .certainty = SD_LIKELY, .culprit = {"worker-", "loop"}};
  static const struct {
    const char *name, *kind;
    sd_certainty certainty;
    const char *process, *function;
    pid_t stack_pid;
    bool caught;
  } rows[] = {
      {"all is right", "spin", SD_LIKELY, "worker-A", "loop", 7, true},
      {"a compiler's copy of the function", "spin", SD_LIKELY, "worker-B", "loop.part.0", 7, true},
      {"another kind", "stall", SD_LIKELY, "worker-A", "loop", 7, false},
      {"too sure", "spin", SD_PROVEN, "worker-A", "loop", 7, false},
      {"not sure enough", "spin", SD_SUSPECTED, "worker-A", "loop", 7, false},
      {"another process", "spin", SD_LIKELY, "driver", "loop", 7, false},
      {"no culprit", "spin", SD_LIKELY, NULL, "loop", 7, false},
      {"another function", "spin", SD_LIKELY, "worker-A", "loop_once", 7, false},
      {"the function is a bystander's", "spin", SD_LIKELY, "worker-A", "loop", 8, false}};
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    SD_AUTO(sd_report) *report = sd_report_new("hang");
    sd_finding *finding =
        sd_report_add(report, sd_finding_new(rows[i].kind, SD_LEVEL_ERROR, rows[i].certainty));
    finding->culprit_pid = 7;
    finding->culprit_name = sd_copy_text(rows[i].process);
    sd_stack *stack = SD_PUSH(&finding->stacks);
    stack->pid = rows[i].stack_pid;
    SD_PUSH(&stack->frames)->function = sd_copy_text(rows[i].function);
    sd_replayed replayed = {&mode, .twins[SD_TWIN_DEFECT].report = report};
    sd_test_row(rows[i].name);
    sd_expect_int(sd_replayed_catch(&replayed) != NULL, rows[i].caught);
  }
}
