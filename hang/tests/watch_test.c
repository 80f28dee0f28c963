// The whole path on real processes, here so that sanitizers and Valgrind see it too.
#include <math.h>

#include "hang/hang.h"
#include "testing/test.h"
#include "watch/watch.h"

static sd_report *watch(const char *script) {
  sd_report *report = sd_report_new("hang");
  sd_hang_options options = {.stall_s = 0.1, .grace_s = 0.1, .timeout_s = sd_test_seconds(60)};
  sd_error err;
  sd_watch_options job = {(const char *[]){"sh", "-c", script, NULL},
                          .timeout_s = options.timeout_s, .duration_s = INFINITY};
  sd_monitor monitor = sd_hang_monitor(&options);
  sd_expect_ok(sd_watch_job(&job, &monitor, 1, report, &err), &err);
  return report;
}

SD_TEST(a_shell_that_waits_for_a_stopped_child_is_hung) {
  SD_AUTO(sd_report) *report = watch("sh -c 'kill -STOP $$' | cat");
  sd_require(report->findings.count == 1);
  sd_expect_text(report->findings.items[0]->kind, "stopped-peer");
  sd_expect(report->findings.items[0]->stacks.count >= 2);
}

SD_TEST(a_shell_that_waits_for_a_sleeping_child_is_not) {
  SD_AUTO(sd_report) *report = watch("sleep 0.5 | cat");
  sd_expect_int(sd_report_verdict(report), SD_VERDICT_CLEAN);
}
