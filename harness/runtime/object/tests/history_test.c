#include "runtime/object/containers.h"
#include "runtime/object/history.h"
#include "testing/test.h"

// The side effect keeps the compiler from turning these calls into jumps.
static volatile int calls;

static __attribute__((noinline)) void lend_out(void *object) {
  mrt_retain(object);
  calls++;
}

static __attribute__((noinline)) void hand_back(void *object) {
  mrt_release(object);
  calls++;
}

static void expect_in_order(const char *log, const char *const *parts) {
  for (; *parts; parts++) {
    if (!sd_expect_contains(log, *parts)) return;
    log = strstr(log, *parts);
  }
}

SD_TEST(the_history_has_each_event_of_one_object_with_its_stack) {
  SD_AUTO_FREE char *log = NULL;
  size_t size = 0;
  FILE *out = open_memstream(&log, &size);
  mrt_history_watch_nth("string", 2, out);
  MRT_AUTO mrt_array *other_type = mrt_array_new();
  MRT_AUTO mrt_string *first = mrt_string_new("a", 1);
  mrt_string *second = mrt_string_new("b", 1);
  mrt_release(mrt_retain(first));
  lend_out(second);
  hand_back(second);
  hand_back(second);
  mrt_history_stop();
  fclose(out);

  expect_in_order(log, (const char *const[]){"created, count 1", "retained, count 2", "lend_out",
                                             "history_test.c:", "released, count 1", "hand_back",
                                             "released and destroyed, count 0", "hand_back", NULL});
  size_t events = 0;
  for (const char *at = log; (at = strstr(at, ", count ")); at++) events++;
  sd_expect_int(events, 4);
}

SD_TEST(a_history_can_start_and_stop_in_the_middle_of_a_life) {
  SD_AUTO_FREE char *log = NULL;
  size_t size = 0;
  FILE *out = open_memstream(&log, &size);
  MRT_AUTO mrt_array *array = mrt_array_new();
  lend_out(array);
  mrt_history_watch(array, out);
  hand_back(array);
  mrt_history_stop();
  hand_back(mrt_retain(array));
  fclose(out);
  sd_expect_contains(log, "released, count 1");
  sd_expect(!strstr(log, "retained"));
}
