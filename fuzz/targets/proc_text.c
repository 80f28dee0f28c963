// Links: sd_hang
#include "fuzz/support/target.h"
#include "hang/observe/parse.h"
#include "process/proc.h"

static void require_advance(const char **before, const char *now, const char *end) {
  SD_FUZZ_REQUIRE(now > *before && now <= end, "wrong-result", "a parser stood still or overran");
  *before = now;
}

static void parse_entries(const char *text) {
  const char *end = text + strlen(text);
  sd_mapping mapping;
  for (const char *at = text, *before = text; sd_parse_mapping(&at, &mapping);) {
    require_advance(&before, at, end);
    SD_FUZZ_REQUIRE(mapping.start <= mapping.end && memchr(mapping.path, 0, sizeof mapping.path),
                    "wrong-result", "a mapping is backwards, or its path has no end");
  }
  sd_epoll_member member;
  for (const char *at = text, *before = text; sd_parse_epoll_member(&at, &member);)
    require_advance(&before, at, end);
  sd_file_lock lock;
  for (const char *at = text, *before = text; sd_parse_held_lock(&at, &lock);) {
    require_advance(&before, at, end);
    SD_FUZZ_REQUIRE(lock.taker >= 0, "wrong-result", "a lock's taker is negative");
  }
}

// A process chooses its own name, which must not be able to pass for the fields after it.
static void parse_as_name(const char *text) {
  SD_AUTO_FREE char *line =
      sd_format("7 (%.15s) S 3 7 7 0 -1 64 0 5 0 0 0 0 0 0 20 0 2 0 99 0 0", text);
  sd_proc_stat stat;
  SD_FUZZ_REQUIRE(sd_proc_parse_stat(line, &stat) && stat.state == 'S' && stat.parent == 3 &&
                      stat.start_ticks == 99 && strncmp(stat.name, text, 15) == 0,
                  "wrong-result", "a process's name changed how its stat line is read");
}

static void run(sd_fuzz_input *input) {
  sd_bytes bytes = sd_fuzz_rest(input);
  SD_AUTO_FREE char *text = sd_alloc(bytes.size + 1, 1);
  if (bytes.size) memcpy(text, bytes.data, bytes.size);
  sd_call call;
  sd_run_counts counts;
  sd_proc_stat stat;
  sd_parse_call(text, &call);
  sd_parse_run_counts(text, &counts);
  sd_proc_parse_stat(text, &stat);
  sd_parse_number(text, "SigCgt:", 16);
  sd_parse_timer_armed(text);
  parse_entries(text);
  parse_as_name(text);
}

SD_FUZZ_TARGET(.summary = "the text of /proc files", .run = run);
