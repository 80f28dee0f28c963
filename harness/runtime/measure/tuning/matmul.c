// The built-in problem: C = A B, tiled.
#include <stdio.h>

#include "runtime/device/memory.h"
#include "runtime/kernel/fill.h"
#include "runtime/measure/tuning/problem.h"

static const char c_kernel[] =
    "#define END(start, tile) ((start) + (tile) < N ? (start) + (tile) : N)\n"
    "_Static_assert(TILE_I > 0 && TILE_J > 0 && TILE_K > 0, \"a tile is empty\");\n"
    "static void multiply(const float *restrict a, const float *restrict b, float *restrict c) {\n"
    "  for (int i = 0; i < N * N; i++) c[i] = 0;\n"
    "  for (int i0 = 0; i0 < N; i0 += TILE_I)\n"
    "    for (int j0 = 0; j0 < N; j0 += TILE_J)\n"
    "      for (int k0 = 0; k0 < N; k0 += TILE_K)\n"
    "        for (int i = i0; i < END(i0, TILE_I); i++)\n"
    "          for (int k = k0; k < END(k0, TILE_K); k++)\n"
    "            for (int j = j0; j < END(j0, TILE_J); j++)\n"
    "              c[i * N + j] += a[i * N + k] * b[k * N + j];\n"
    "}\n"
    "MRT_KERNEL(main) {\n"
    "  multiply(MRT_DATA(0), MRT_DATA(1), MRT_DATA(2));\n"
    "  return 0;\n"
    "}\n";

// A work-item makes one element. Its group stages TILE_K terms at a time in local memory.
static const char opencl_kernel[] =
    "#if N % TILE_I || N % TILE_J || N % TILE_K\n"
    "#error \"the tiles must divide the size\"\n"
    "#endif\n"
    "__attribute__((reqd_work_group_size(TILE_J, TILE_I, 1)))\n"
    "kernel void multiply(global const float *a, global const float *b, global float *c) {\n"
    "  local float rows[TILE_I][TILE_K], columns[TILE_K][TILE_J];\n"
    "  int i = get_global_id(1), j = get_global_id(0), y = get_local_id(1), x = get_local_id(0);\n"
    "  float sum = 0;\n"
    "  for (int k0 = 0; k0 < N; k0 += TILE_K) {\n"
    "    for (int k = x; k < TILE_K; k += TILE_J) rows[y][k] = a[i * N + k0 + k];\n"
    "    for (int k = y; k < TILE_K; k += TILE_I) columns[k][x] = b[(k0 + k) * N + j];\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    for (int k = 0; k < TILE_K; k++) sum += rows[y][k] * columns[k][x];\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "  }\n"
    "  c[i * N + j] = sum;\n"
    "}\n";

static const char *const c_tiles[] = {"TILE_I=1,8,64", "TILE_J=16,64,256", "TILE_K=4,16,64"};
static const char *const opencl_tiles[] = {"TILE_I=4,16", "TILE_J=4,16", "TILE_K=8,32"};

// The same values that a worker will put in this argument.
static sd_status make_input(const mrt_problem *problem, size_t position, mrt_tensor **out,
                            sd_error *err) {
  SD_TRY(mrt_tensor_new(MRT_CPU, problem->arguments[position].layout, out, err));
  return mrt_random_fill(*out, position, SD_NO_DEADLINE, err);
}

static sd_status work_out_product(mrt_problem *problem, size_t size, sd_error *err) {
  MRT_AUTO mrt_tensor *left = NULL;
  MRT_AUTO mrt_tensor *right = NULL;
  SD_TRY(make_input(problem, 0, &left, err));
  SD_TRY(make_input(problem, 1, &right, err));
  MRT_AUTO mrt_blob *product = mrt_blob_new(NULL, left->size);
  if (!product) return sd_fail(err, SD_NO_MEMORY, "out of memory working out the product");
  const float *a = left->dl.data, *b = right->dl.data;
  float *c = (float *)(void *)product->data;
  for (size_t i = 0; i < size; i++) {
    double row[MRT_MATMUL_SIZE_MAX] = {0};
    for (size_t k = 0; k < size; k++)
      for (size_t j = 0; j < size; j++) row[j] += (double)a[i * size + k] * b[k * size + j];
    for (size_t j = 0; j < size; j++) c[i * size + j] = (float)row[j];
  }
  MRT_AUTO mrt_array *contents = NULL;
  SD_TRY(mrt_array_from((mrt_value[]){mrt_object_value(product)}, 1, &contents, err));
  return mrt_problem_expect(problem, contents, err);
}

sd_status mrt_problem_matmul(mrt_problem *problem, DLDeviceType device_type, int size,
                             sd_error *err) {
  if (size < 1 || size > MRT_MATMUL_SIZE_MAX)
    return sd_fail(err, SD_INVALID, "a matrix has from 1 to %d rows", MRT_MATMUL_SIZE_MAX);
  bool is_opencl = device_type == kDLOpenCL;
  sd_buffer_printf(&problem->source, "#define N %d\n%s", size,
                   is_opencl ? opencl_kernel : c_kernel);
  SD_TRY(sd_buffer_check(&problem->source, err));
  for (size_t i = 0; i < 3; i++) {
    char argument[64];
    snprintf(argument, sizeof argument, "%sfloat32[%d,%d]", i == 2 ? "out:" : "", size, size);
    SD_TRY(mrt_problem_add_argument(problem, argument, err));
    SD_TRY(mrt_space_set(&problem->space, is_opencl ? opencl_tiles[i] : c_tiles[i], err));
  }
  problem->operations = 2.0 * size * size * size;
  return work_out_product(problem, (size_t)size, err);
}
