#include "probe/checks/causes.h"
#include "probe/client/pattern.h"
#include "probe/devices.h"
#include "testing/test.h"

SD_TEST(a_difference_says_where_the_bytes_came_from) {
  SD_AUTO_BUFFER expected = sd_pattern(1, 1000);
  SD_AUTO_BUFFER got = sd_pattern(1, 1000);
  sd_expect(!sd_describe_difference(sd_buffer_bytes(&got), sd_buffer_bytes(&expected)));

  memcpy(got.data + 500, expected.data + 20, 100);
  SD_AUTO_FREE char *repeated =
      sd_describe_difference(sd_buffer_bytes(&got), sd_buffer_bytes(&expected));
  sd_expect_contains(repeated, "from offset 500");
  sd_expect_contains(repeated, "belong at offset 20");

  memset(got.data + 500, 0, 24);
  SD_AUTO_FREE char *framed =
      sd_describe_difference(sd_buffer_bytes(&got), sd_buffer_bytes(&expected));
  sd_expect_contains(framed, "those at 524 belong at offset 44");

  static const char stray[] = "\1\0\0\0the session has expired";
  memcpy(got.data + 100, stray, sizeof stray);
  SD_AUTO_FREE char *mixed =
      sd_describe_difference(sd_buffer_bytes(&got), sd_buffer_bytes(&expected));
  sd_expect_contains(mixed, "\"the session has expired\"");

  SD_AUTO_FREE char *cut =
      sd_describe_difference((sd_bytes){expected.data, 10}, sd_buffer_bytes(&expected));
  sd_expect_text(cut, "10 bytes came back in place of 1000");
}

SD_TEST(generated_steps_repeat_and_survive_their_text) {
  uint64_t first = 7, second = 7;
  sd_probe_steps steps = sd_probe_steps_generate(&first, 200),
                 again = sd_probe_steps_generate(&second, 200), parsed;
  SD_AUTO_FREE char *text = sd_probe_steps_format(&steps);
  sd_error err;
  sd_require_ok(sd_probe_steps_parse(text, &parsed, &err), &err);
  sd_require(parsed.count == 200);
  sd_expect(memcmp(parsed.items, again.items, 200 * sizeof(sd_probe_step)) == 0);
}

SD_TEST(a_seed_gives_the_steps_that_it_was_released_with) {
  uint64_t state = 1;
  sd_probe_steps steps = sd_probe_steps_generate(&state, 12);
  SD_AUTO_FREE char *text = sd_probe_steps_format(&steps);
  sd_expect_text(text, "time:1,exception,read:0,set-stream,upload:0,download:1,set-stream,die-"
                       "reading:2,read:1,read:0,time:2,download:1");
}

SD_TEST(the_search_leaves_out_what_would_complete_a_trigger) {
  SD_CLEANUP(sd_probe_causes_free) sd_probe_causes causes = {0};
  SD_AUTO_SEQUENCE_FAILURE failure = {
      .finding = sd_finding_new("wrong-result", SD_LEVEL_ERROR, SD_PROVEN), .has_recurred = true};
  sd_probe_steps steps;
  sd_error err;
  sd_require_ok(sd_probe_steps_parse("write:2,read:2", &failure.steps, &err), &err);
  sd_probe_causes_add(&causes, &failure);
  sd_require_ok(sd_probe_steps_parse("read:2,write:2,read:1,read:2,free:2", &steps, &err), &err);
  steps = sd_probe_causes_avoid(&causes, &steps);
  sd_probe_steps_close(&steps);
  SD_AUTO_FREE char *text = sd_probe_steps_format(&steps);
  sd_expect_text(text, "read:2,write:2,read:1,free:2,shutdown");
}

SD_TEST(bad_steps_are_refused) {
  static const char *const rows[] = {"",      "write:", "write:3", "write:10",
                                     "die:0", "die,",   "wirte:1"};
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i]);
    sd_probe_steps steps;
    sd_error err;
    sd_expect_status(sd_probe_steps_parse(rows[i], &steps, &err), SD_INVALID);
  }
}

SD_TEST(devices_go_by_name_or_number) {
  static const struct {
    const char *text, *want;
  } rows[] = {
      {"cuda", "cuda:0"}, {"4:1", "opencl:1"}, {"99", "99:0"}, {"cud"}, {"cuda:"}, {"0"}, {""}};
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].text);
    DLDevice device = {0};
    sd_error err;
    sd_expect_status(sd_device_parse(rows[i].text, &device, &err),
                     rows[i].want ? SD_OK : SD_INVALID);
    if (rows[i].want) sd_expect_text(sd_device_format(device).text, rows[i].want);
  }
}
