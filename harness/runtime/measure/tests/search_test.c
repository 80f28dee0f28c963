#include "runtime/measure/tuning/search.h"

#include <math.h>

#include "runtime/measure/compare.h"
#include "testing/test.h"

SD_TEST(a_parameter_is_a_name_and_its_values) {
  static const struct {
    const char *text;
    uint64_t size; // 0 if it is refused
  } rows[] = {{"TILE=8", 1}, {"_t2=a,(1<<3),-4", 3}, {"TILE"},       {"TILE="}, {"=1"},
              {"2D=1"},      {"TILE=1,,2"},          {"TILE=1,\n2"}, {"A B=1"}, {"TILE=1,"}};
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].text);
    mrt_space space = {0};
    sd_error err;
    sd_expect_status(mrt_space_set(&space, rows[i].text, &err), rows[i].size ? SD_OK : SD_INVALID);
    if (rows[i].size) sd_expect_int(mrt_space_size(&space), rows[i].size);
  }
}

SD_TEST(candidates_count_through_the_values_and_a_sample_repeats_none) {
  mrt_space space = {0};
  sd_error err;
  static const char *const parameters[] = {"A=0", "AB=x,yy,z,w", "A=1,2,3"};
  for (size_t i = 0; i < SD_COUNT(parameters); i++)
    sd_require_ok(mrt_space_set(&space, parameters[i], &err), &err);
  sd_require(mrt_space_size(&space) == 12);
  SD_AUTO_FREE const char **defines = mrt_space_defines(&space, 9);
  sd_expect_text(defines[0], "A=3");
  sd_expect_text(defines[1], "AB=yy");
  sd_expect(!defines[2]);
  for (uint64_t seed = 0; seed < 20; seed++) {
    uint64_t chosen[11];
    unsigned seen = 0;
    mrt_space_choose(&space, seed, chosen, SD_COUNT(chosen));
    for (size_t i = 0; i < SD_COUNT(chosen); i++) seen |= 1U << chosen[i];
    sd_expect(seen < 1U << 12 && __builtin_popcount(seen) == 11);
  }
}

SD_TEST(an_argument_is_a_type_and_a_shape) {
  static const char *const refused[] = {
      "float32", "float32[]",  "float32[2,]", "float32[-1]",
      "real[2]", "int8[2]red", "in:int8[2]",  "int64[99999999999999999999,4]"};
  MRT_AUTO_PROBLEM problem = {0};
  sd_error err;
  for (size_t i = 0; i < SD_COUNT(refused); i++) {
    sd_test_row(refused[i]);
    sd_expect_status(mrt_problem_add_argument(&problem, refused[i], &err), SD_INVALID);
  }
  sd_require_ok(mrt_problem_add_argument(&problem, "out:uint16[2,30]", &err), &err);
  char text[32];
  mrt_layout_format(problem.arguments[0].layout, text, sizeof text);
  sd_expect_text(text, "uint16[2,30]");
  sd_expect(mrt_problem_needs_reference(&problem));
}

SD_TEST(only_reals_have_a_tolerance) {
  static const struct {
    const char *name;
    double got, expected;
    uint8_t code;
    sd_status want;
  } rows[] = {{"near", 1000.5, 1000, kDLFloat, SD_OK},
              {"far", 1002, 1000, kDLFloat, SD_FAILED},
              {"near zero", 1e-4, 0, kDLFloat, SD_OK},
              {"a NaN from nowhere", NAN, 1, kDLFloat, SD_FAILED},
              {"a NaN as expected", NAN, NAN, kDLFloat, SD_OK},
              {"finite for infinite", 1e300, INFINITY, kDLFloat, SD_FAILED},
              {"integers that are near", 1000.5, 1000, kDLInt, SD_FAILED},
              {"integers that are equal", 7, 7, kDLInt, SD_OK}};
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].name);
    sd_bytes got = {(const uint8_t *)&rows[i].got, 8};
    sd_bytes expected = {(const uint8_t *)&rows[i].expected, 8};
    sd_error err;
    sd_expect_status(
        mrt_compare_output((DLDataType){rows[i].code, 64, 1}, got, expected, 1e-3, &err),
        rows[i].want);
  }
}

// Writes down "b" as a trial is built, and "m" as one is measured.
static bool note_order(void *order, const mrt_trial *trial) {
  if (trial) sd_buffer_printf(order, trial->outcome == MRT_MEASURED ? "m" : "b");
  return true;
}

SD_TEST(overlap_builds_the_next_batch_before_collecting_this_one) {
  for (int overlap = 0; overlap < 2; overlap++) {
    MRT_AUTO_PROBLEM problem = {0};
    sd_error err;
    sd_require_ok(mrt_problem_matmul(&problem, kDLCPU, 19, &err), &err);
    SD_AUTO_BUFFER order = {0};
    mrt_search_options options = {mrt_builder_defaults(), mrt_runner_defaults(),
                                  .trials_max = 3,        .batch_size = 2,
                                  .overlap = overlap,     .progress = {note_order, &order}};
    options.builder.compiler = (const char *[]){"cc", "-nostdlib", NULL};
    options.builder.timeout_s = options.runner.timeout_s = sd_test_seconds(60);
    MRT_AUTO_SEARCH search = {0};
    sd_expect_ok(mrt_search_run(&problem, &options, &search, &err), &err);
    sd_expect_text(sd_buffer_text(&order), overlap ? "bbbmmm" : "bbmmbm");
  }
}
