// The main function of every unit test program. Arguments name the tests to run.
#include "testing/test.h"

#include <CUnit/Basic.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>

#include "base/file.h"

static struct {
  const char *name;
  void (*run)(void);
} tests[256];
static size_t test_count;
static const char *row;
static char folder[PATH_MAX];

void sd_test_add(const char *name, void (*run)(void)) {
  if (test_count == SD_COUNT(tests)) abort();
  tests[test_count].name = name;
  tests[test_count++].run = run;
}

void sd_test_row(const char *name) { row = name; }

void sd_test_skip(const char *reason) {
  printf("skipped: %s ", reason);
  if (getenv("CI")) sd_test_record(false, __FILE__, __LINE__, "CI may not skip: %s", reason);
}

double sd_test_seconds(double seconds) {
  const char *slowdown = getenv("SD_TEST_SLOWDOWN");
  return slowdown ? seconds * strtod(slowdown, NULL) : seconds;
}

const char *sd_test_dir(void) {
  sd_error err;
  if (folder[0] || sd_make_temp_dir("sd-test", folder, &err) == SD_OK) return folder;
  fprintf(stderr, "%s\n", err.message);
  abort();
}

void sd_test_record(bool held, const char *file, int line, const char *format, ...) {
  char message[2048] = "";
  if (!held) {
    int used = row ? snprintf(message, sizeof message, "[%.200s] ", row) : 0;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message + used, sizeof message - (size_t)used, format, arguments);
    va_end(arguments);
  }
  CU_assertImplementation(held, (unsigned)line, message, file, "", CU_FALSE);
}

bool sd_test_int(const char *file, int line, const char *what, int64_t got, int64_t want) {
  sd_test_record(got == want, file, line, "%s is %" PRId64 ", not %" PRId64, what, got, want);
  return got == want;
}

bool sd_test_text(const char *file, int line, const char *what, const char *got, const char *want,
                  bool part) {
  bool held = got == want;
  if (got && want) held = part ? strstr(got, want) != NULL : strcmp(got, want) == 0;
  sd_test_record(held, file, line, "%s is \"%s\", %s \"%s\"", what, got ? got : "(null)",
                 part ? "without" : "not", want ? want : "(null)");
  return held;
}

static void after_test(void) {
  if (folder[0]) sd_remove_tree(folder);
  folder[0] = '\0';
  row = NULL;
}

int main(int argc, char **argv) {
  // Unbuffered, so that a forked child does not print it again and a crash loses none.
  setvbuf(stdout, NULL, _IONBF, 0);
  if (CU_initialize_registry() != CUE_SUCCESS) return 1;
  CU_pSuite suite =
      CU_add_suite_with_setup_and_teardown(sd_base_name(argv[0]), NULL, NULL, NULL, after_test);
  for (size_t i = 0; i < test_count; i++) {
    bool chosen = argc == 1;
    for (int word = 1; word < argc; word++) chosen |= strcmp(argv[word], tests[i].name) == 0;
    if (chosen) CU_add_test(suite, tests[i].name, tests[i].run);
  }
  CU_basic_set_mode(CU_BRM_VERBOSE);
  CU_basic_run_tests(); // its result ignores failed tests
  bool passed = CU_get_number_of_tests_run() > 0 && CU_get_number_of_failures() == 0;
  CU_cleanup_registry();
  return passed ? 0 : 1;
}
