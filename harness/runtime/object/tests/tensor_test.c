#include "runtime/device/memory.h"
#include "runtime/object/census.h"
#include "testing/test.h"

SD_TEST(sizes_are_exact_or_refused) {
  static const struct {
    const char *name;
    DLDataType dtype;
    int ndim;
    int64_t shape[MRT_DIMENSIONS_MAX + 1];
    sd_status status;
    size_t size;
  } rows[] = {
      {"float32[2,3]", {kDLFloat, 32, 1}, 2, {2, 3}, SD_OK, 24},
      {"int8[]", {kDLInt, 8, 1}, 0, {0}, SD_OK, 1},
      {"int4[3]", {kDLInt, 4, 1}, 1, {3}, SD_OK, 2},
      {"float16x4[2,0]", {kDLFloat, 16, 4}, 2, {2, 0}, SD_OK, 0},
      {"negative dimension", {kDLInt, 8, 1}, 2, {0, -1}, SD_INVALID},
      {"overflow", {kDLInt, 8, 1}, 2, {INT64_C(1) << 32, INT64_C(1) << 32}, SD_INVALID},
      {"no bits", {kDLInt, 0, 1}, 1, {1}, SD_INVALID},
      {"negative rank", {kDLInt, 8, 1}, -1, {1}, SD_INVALID},
      {"too many dimensions", {kDLInt, 8, 1}, MRT_DIMENSIONS_MAX + 1, {1}, SD_INVALID},
  };
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].name);
    mrt_layout layout = {rows[i].dtype, rows[i].ndim, rows[i].shape};
    size_t size = 0;
    sd_error err;
    sd_expect_status(mrt_layout_size(layout, &size, &err), rows[i].status);
    sd_expect_int(size, rows[i].size);
    if (rows[i].status != SD_OK) continue;
    char text[32];
    mrt_layout_format(layout, text, sizeof text);
    sd_expect_text(text, rows[i].name);
    mrt_layout_format(layout, text, 4);
    sd_expect_int(strlen(text), 3);
  }
}

SD_TEST(a_view_stays_inside_its_buffer) {
  static const struct {
    const char *name;
    size_t offset;
    int64_t length;
    sd_status status;
  } rows[] = {{"all of it", 0, 8, SD_OK},
              {"nothing, at the end", 8, 0, SD_OK},
              {"one byte over", 1, 8, SD_INVALID},
              {"an offset that wraps", SIZE_MAX, 2, SD_INVALID}};
  char memory[8];
  MRT_AUTO mrt_buffer *buffer = mrt_buffer_borrow(memory, sizeof memory);
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].name);
    MRT_AUTO mrt_tensor *view = NULL;
    sd_error err;
    mrt_layout layout = {{kDLUInt, 8, 1}, 1, &rows[i].length};
    sd_expect_status(mrt_tensor_view(buffer, rows[i].offset, layout, &view, &err), rows[i].status);
    if (view) sd_expect(mrt_tensor_host_address(view) == memory + rows[i].offset);
  }
}

SD_TEST(a_dlpack_loan_keeps_the_memory) {
  mrt_census_start();
  mrt_tensor *tensor = NULL;
  sd_error err;
  sd_require_ok(
      mrt_tensor_new(MRT_CPU, (mrt_layout){MRT_FLOAT32, 1, (int64_t[]){1}}, &tensor, &err), &err);
  sd_expect_ok(mrt_tensor_write(tensor, &(float){2.5F}, sizeof(float), SD_NO_DEADLINE, &err), &err);
  DLManagedTensor *loan = mrt_tensor_to_dlpack(tensor);
  mrt_release(tensor);
  sd_expect(*(float *)loan->dl_tensor.data == 2.5F && loan->dl_tensor.shape[0] == 1);
  sd_expect_int((uintptr_t)loan->dl_tensor.data % MRT_ALIGNMENT, 0);
  loan->deleter(loan);
  sd_expect_int(mrt_census_count(&mrt_buffer_type), 0);
}
