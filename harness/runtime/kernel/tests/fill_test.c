#include "runtime/kernel/fill.h"
#include "runtime/kernel/tests/fixtures.h"

// Positive floats of every format are ordered as their bits are.
SD_TEST(every_type_is_filled_across_its_range_and_nowhere_else) {
  static const struct {
    const char *name;
    DLDataType dtype;
    size_t word; // in bytes
    uint64_t least, limit;
  } rows[] = {
      {"float64", {kDLFloat, 64, 1}, 8, 0x3ff0000000000000, 0x4024000000000000},
      {"float32", {kDLFloat, 32, 1}, 4, 0x3f800000, 0x41200000},
      {"float32x4", {kDLFloat, 32, 4}, 4, 0x3f800000, 0x41200000},
      {"complex64", {kDLComplex, 64, 1}, 4, 0x3f800000, 0x41200000},
      {"float16", {kDLFloat, 16, 1}, 2, 0x3c00, 0x4900},
      {"bfloat16", {kDLBfloat, 16, 1}, 2, 0x3f80, 0x4120},
      {"int8", {kDLInt, 8, 1}, 1, 1, 10},
      {"uint64", {kDLUInt, 64, 1}, 8, 1, 10},
      {"bool", {6, 8, 1}, 1, 0, 2},
      {"int4", {kDLInt, 4, 1}, 1, 0x38, 0x48},
  };
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].name);
    static uint8_t memory[8192];
    memset(memory, 0xff, sizeof memory);
    MRT_AUTO mrt_buffer *buffer = mrt_buffer_borrow(memory, sizeof memory);
    MRT_AUTO mrt_tensor *tensor = NULL;
    sd_error err;
    sd_require_ok(
        mrt_tensor_view(buffer, 1, (mrt_layout){rows[i].dtype, 1, (int64_t[]){301}}, &tensor, &err),
        &err);
    sd_require_ok(mrt_random_fill(tensor, i, SD_NO_DEADLINE, &err), &err);
    uint64_t lowest = UINT64_MAX;
    uint64_t highest = 0;
    for (size_t at = 0; at < tensor->size; at += rows[i].word) {
      uint64_t bits = sd_load_le64(memory + 1 + at) & UINT64_MAX >> (64 - 8 * rows[i].word);
      if (bits < lowest) lowest = bits;
      if (bits > highest) highest = bits;
    }
    sd_expect(lowest >= rows[i].least && highest < rows[i].limit);
    sd_expect(highest - lowest >= (rows[i].limit - rows[i].least) / 2);
    sd_expect(memory[0] == 0xff && memory[1 + tensor->size] == 0xff);
  }
}

SD_TEST(a_large_tensor_is_filled_to_its_end_without_repeating) {
  enum { CHUNK = 1 << 18, LENGTH = CHUNK + 5 };
  MRT_AUTO mrt_tensor *tensor = counting_tensor(MRT_CPU, LENGTH);
  sd_require(tensor);
  sd_error err;
  sd_require_ok(mrt_random_fill(tensor, 1, SD_NO_DEADLINE, &err), &err);
  const float *values = tensor->dl.data;
  sd_expect(values[LENGTH - 1] < 10 && values[CHUNK] != values[0]);
  float first = values[0];
  sd_require_ok(mrt_random_fill(tensor, 2, SD_NO_DEADLINE, &err), &err);
  sd_expect(values[0] != first);
}
