// test.h: CUnit tests that register themselves, and checks that print both values.
// Each check yields whether it held. Return when one fails that the rest depends on: CUnit's own
// fatal assertions would jump past scope cleanup.
#pragma once

#include "base/bytes.h"

#define SD_TEST(name)                                                                              \
  static void name(void);                                                                          \
  __attribute__((constructor)) static void register_##name(void) { sd_test_add(#name, name); }     \
  static void name(void)
void sd_test_add(const char *name, void (*run)(void));

// Names the table row that the following checks belong to. Borrowed until the test ends.
void sd_test_row(const char *name);
// Says that the test cannot run here; return after it. In CI that is a failure.
void sd_test_skip(const char *reason);
// A patience in seconds, stretched by SD_TEST_SLOWDOWN for Valgrind.
double sd_test_seconds(double seconds);
// A folder of the test's own, removed when it ends.
const char *sd_test_dir(void);

#define sd_expect(condition)                                                                       \
  ((condition) ? sd_test_passed() : sd_test_failed(__FILE__, __LINE__, #condition))
#define sd_expect_int(got, want)                                                                   \
  sd_test_int(__FILE__, __LINE__, #got, (int64_t)(got), (int64_t)(want))
#define sd_expect_text(got, want) sd_test_text(__FILE__, __LINE__, #got, got, want, false)
#define sd_expect_contains(got, part) sd_test_text(__FILE__, __LINE__, #got, got, part, true)
#define sd_expect_status(got, want) sd_test_status(__FILE__, __LINE__, #got, got, want, NULL)
#define sd_expect_ok(got, err) sd_test_status(__FILE__, __LINE__, #got, got, SD_OK, err)

// As sd_expect and sd_expect_ok, but they leave the function on failure.
#define sd_require(condition)                                                                      \
  do {                                                                                             \
    if (!sd_expect(condition)) return;                                                             \
  } while (0)
#define sd_require_ok(got, err)                                                                    \
  do {                                                                                             \
    if (!sd_expect_ok(got, err)) return;                                                           \
  } while (0)

void sd_test_record(bool held, const char *file, int line, const char *format, ...) SD_PRINTF(4, 5);
bool sd_test_int(const char *file, int line, const char *what, int64_t got, int64_t want);
bool sd_test_text(const char *file, int line, const char *what, const char *got, const char *want,
                  bool part);

// Inline, so that analysers see what a check yields.
static inline bool sd_test_passed(void) {
  sd_test_record(true, "", 0, "held");
  return true;
}
static inline bool sd_test_failed(const char *file, int line, const char *what) {
  sd_test_record(false, file, line, "%s is false", what);
  return false;
}
static inline bool sd_test_status(const char *file, int line, const char *what, sd_status got,
                                  sd_status want, const sd_error *err) {
  sd_test_record(got == want, file, line, "%s is %s, not %s %s", what, sd_status_name(got),
                 sd_status_name(want), err && got > SD_NEED_MORE ? err->message : "");
  return got == want;
}
