#include "hang/observe/parse.h"
#include "testing/test.h"

SD_TEST(system_call_lines_are_read) {
  static const struct {
    const char *text;
    bool valid, running;
    long number;
    uint64_t second, pc;
  } rows[] = {
      {"202 0x10 0x189 0x0 0x0 0x0 0xffffffff 0x7ff0 0x7f7c\n", true, false, 202, 0x189, 0x7f7c},
      {"-1 0x7ff0 0x401000\n", true, false, -1, 0, 0x401000},
      {"running\n", true, true},
      {"202 0x10 0x189\n", false},
      {"", false}};
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].text);
    sd_call call;
    if (!sd_expect_int(sd_parse_call(rows[i].text, &call), rows[i].valid) || !rows[i].valid)
      continue;
    sd_expect_int(call.running, rows[i].running);
    sd_expect_int(call.number, rows[i].number);
    sd_expect_int(call.args[1], rows[i].second);
    sd_expect_int(call.pc, rows[i].pc);
  }
}

SD_TEST(a_field_is_found_only_at_the_start_of_a_line) {
  const char *status =
      "Name:\tSigCgt: ff\nnonvoluntary_ctxt_switches:\t9\nvoluntary_ctxt_switches:\t4\n";
  sd_expect_int(sd_parse_number(status, "voluntary_ctxt_switches:", 10), 4);
  sd_expect(!sd_parse_field(status, "SigCgt:"));
}

SD_TEST(mappings_are_read_and_bad_lines_skipped) {
  const char *text = "1000-3000 rw-s 00000000 00:01 41   /dev/shm/my pool (deleted)\n"
                     "not a mapping\n"
                     "4000-5000 r-xp 00002000 00:00 0";
  sd_mapping mapping;
  sd_require(sd_parse_mapping(&text, &mapping));
  sd_expect_text(mapping.path, "/dev/shm/my pool");
  sd_expect(mapping.shared && mapping.writable && mapping.deleted && !mapping.executable);
  sd_expect(mapping.object == sd_file_object(0, 1, 41));
  sd_require(sd_parse_mapping(&text, &mapping));
  sd_expect(mapping.start == 0x4000 && mapping.offset == 0x2000 && mapping.executable &&
            !mapping.object);
  sd_expect(!sd_parse_mapping(&text, &mapping));
}

SD_TEST(held_locks_are_read_and_leases_skipped) {
  const char *text = "pos:\t0\nlock:\t1: FLOCK  ADVISORY  WRITE 359 00:13:11691 0 EOF\n"
                     "lock:\t2: LEASE  ACTIVE    READ 359 00:13:11691 0 EOF\n"
                     "lock:\t3: OFDLCK ADVISORY  READ -1 00:13:11691 4 9\n";
  sd_file_lock lock;
  sd_require(sd_parse_held_lock(&text, &lock));
  sd_expect(lock.style == SD_LOCK_FLOCK && lock.exclusive && lock.taker == 359 &&
            lock.last == UINT64_MAX);
  sd_require(sd_parse_held_lock(&text, &lock));
  sd_expect(lock.style == SD_LOCK_OFD && !lock.exclusive && !lock.taker && lock.first == 4 &&
            lock.last == 9);
  sd_expect(!sd_parse_held_lock(&text, &lock));
}

SD_TEST(a_timer_is_idle_only_when_it_plainly_says_so) {
  sd_expect(!sd_parse_timer_armed("it_value: (0, 0)\nit_interval: (0, 0)\n"));
  sd_expect(sd_parse_timer_armed("it_value: (0, 5)\nit_interval: (0, 0)\n"));
  sd_expect(sd_parse_timer_armed("it_value: (0, 0)\nit_interval: (1, 0)\n"));
  sd_expect(sd_parse_timer_armed("clockid: 1\n"));
}
