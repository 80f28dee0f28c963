#include "process/tree.h"

#include "testing/test.h"

SD_TEST(a_name_cannot_forge_the_fields_after_it) {
  sd_proc_stat stat;
  sd_require(sd_proc_parse_stat(
      "12 (a) Z 9 (b) S 1 12 12 0 -1 64 0 0 0 0 5 6 0 0 20 0 3 0 777 4096 2\n", &stat));
  sd_expect_text(stat.name, "a) Z 9 (b");
  sd_expect_int(stat.state, 'S');
  sd_expect_int(stat.parent, 1);
  sd_expect_int(stat.thread_count, 3);
  sd_expect_int(stat.start_ticks, 777);
  sd_expect(!sd_proc_parse_stat("12 (cut) S 1 12", &stat));
}

SD_TEST(finds_this_process_below_its_parent) {
  SD_AUTO_PIDS children = {0};
  sd_proc_children(getppid(), &children);
  sd_expect(sd_pids_contain(&children, getpid()));
  sd_expect(!sd_pids_contain(&children, getppid()));
}
