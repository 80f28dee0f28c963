// Links: mrt
// Sources: fuzz/targets/common/*.c
// Tensors of every element type: described, filled, compared, and given to an OpenCL kernel.
#include <math.h>
#include <stdio.h>

#include "fuzz/targets/common/files.h"
#include "fuzz/targets/common/values.h"
#include "runtime/device/memory.h"
#include "runtime/kernel/builtins.h"
#include "runtime/kernel/fill.h"
#include "runtime/measure/compare.h"
#include "runtime/object/registry.h"

enum { ROWS_MAX = 4, COLUMNS = 3, ELEMENTS_MAX = ROWS_MAX * COLUMNS };

// Positive floats are in the order of their bits, so two words bound what a fill may give.
static const struct element_type {
  const char *name;
  DLDataType dtype;
  size_t width;
  uint64_t least, most;
} types[] = {{"float32", {kDLFloat, 32, 1}, 4, 0x3f800000, 0x41200000},
             {"float64", {kDLFloat, 64, 1}, 8, 0x3ff0000000000000, 0x4024000000000000},
             {"float16", {kDLFloat, 16, 1}, 2, 0x3c00, 0x4900},
             {"bfloat16", {kDLBfloat, 16, 1}, 2, 0x3f80, 0x4120},
             {"complex64", {kDLComplex, 64, 1}, 4, 0x3f800000, 0x41200000},
             {"int8", {kDLInt, 8, 1}, 1, 1, 10},
             {"uint16", {kDLUInt, 16, 1}, 2, 1, 10},
             {"int32x2", {kDLInt, 32, 2}, 4, 1, 10},
             {"uint64", {kDLUInt, 64, 1}, 8, 1, 10},
             {"bool8", {6, 8, 1}, 1, 0, 1},
             {"custom8", {9, 8, 1}, 1, 0x38, 0x47}};

static DLDevice device;
static mrt_function *opencl_kernel;

static void fill(void *state, sd_fuzz_input *input) {
  const struct element_type *type = &types[sd_fuzz_below(input, SD_COUNT(types))];
  const int64_t shape[] = {(int64_t)sd_fuzz_below(input, ROWS_MAX + 1), COLUMNS};
  mrt_layout layout = {type->dtype, 2, shape};
  char name[32], formatted[32];
  snprintf(name, sizeof name, "%s[%jd,%d]", type->name, (intmax_t)shape[0], COLUMNS);
  SD_FUZZ_STEP("fill a %s, and evict it from the cache", name);
  mrt_layout_format(layout, formatted, sizeof formatted);
  SD_FUZZ_REQUIRE(strcmp(name, formatted) == 0, "wrong-result", "a %s is called %s", name,
                  formatted);
  MRT_AUTO mrt_tensor *tensor = NULL;
  uint8_t content[ELEMENTS_MAX * sizeof(uint64_t)];
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_tensor_new(device, layout, &tensor, &err), &err);
  SD_FUZZ_REQUIRE_OK(mrt_random_fill(tensor, sd_fuzz_byte(input), SD_NO_DEADLINE, &err), &err);
  const mrt_value args[] = {mrt_null_value(), mrt_object_value(tensor)};
  SD_FUZZ_REQUIRE_OK(
      mrt_registry_call("cache_flush_cpu_non_first_arg", args, 2, SD_NO_DEADLINE, NULL, &err),
      &err);
  SD_FUZZ_REQUIRE_OK(mrt_tensor_read(tensor, content, tensor->size, SD_NO_DEADLINE, &err), &err);
  for (size_t at = 0; at < tensor->size; at += type->width) {
    uint64_t bits = 0;
    memcpy(&bits, content + at, type->width);
    SD_FUZZ_REQUIRE(bits >= type->least && bits <= type->most, "wrong-result",
                    "a fill of %s gave an element that is not from 1 to 10", type->name);
  }
}

static void compare(void *state, sd_fuzz_input *input) {
  static const double reals[] = {1, 1.00001, 2, INFINITY, NAN};
  size_t type = sd_fuzz_below(input, 3), place = sd_fuzz_below(input, COLUMNS);
  size_t picks[] = {sd_fuzz_below(input, SD_COUNT(reals)), sd_fuzz_below(input, SD_COUNT(reals))};
  SD_FUZZ_STEP("compare outputs of %s with %g and %g at %zu", types[type].name, reals[picks[0]],
               reals[picks[1]], place);
  size_t width = types[type].width;
  uint8_t outputs[2][COLUMNS * sizeof(double)] = {0};
  for (size_t i = 0; i < 2; i++) {
    const void *as[] = {&(float){(float)reals[picks[i]]}, &reals[picks[i]], &picks[i]};
    memcpy(outputs[i] + place * width, as[type], width);
  }
  bool is_near = type < 2 && picks[0] < 2 && picks[1] < 2;
  sd_status expected = picks[0] == picks[1] || is_near ? SD_OK : SD_FAILED;
  sd_error err;
  REQUIRE_STATUS(mrt_compare_output(types[type].dtype, (sd_bytes){outputs[0], COLUMNS * width},
                                    (sd_bytes){outputs[1], COLUMNS * width}, 1e-4, &err),
                 expected, &err);
  char element[16];
  snprintf(element, sizeof element, "element %zu", place);
  SD_FUZZ_REQUIRE(expected == SD_OK || strstr(err.message, element), "wrong-result",
                  "a comparison names the wrong element: %s", err.message);
}

static void copy_within_buffer(void *state, sd_fuzz_input *input) {
  size_t offsets[] = {sd_fuzz_below(input, 7), sd_fuzz_below(input, 7)};
  SD_FUZZ_STEP("copy 2 bytes of a buffer from offset %zu to %zu", offsets[0], offsets[1]);
  mrt_layout layout = {{kDLUInt, 8, 1}, 1, (const int64_t[]){2}};
  MRT_AUTO mrt_buffer *buffer = NULL;
  MRT_AUTO mrt_tensor *from = NULL, *to = NULL;
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_buffer_new(device, 8, &buffer, &err), &err);
  SD_FUZZ_REQUIRE_OK(mrt_tensor_view(buffer, offsets[0], layout, &from, &err), &err);
  SD_FUZZ_REQUIRE_OK(mrt_tensor_view(buffer, offsets[1], layout, &to, &err), &err);
  bool overlap = labs((long)offsets[0] - (long)offsets[1]) < 2;
  REQUIRE_STATUS(mrt_tensor_copy(from, to, NULL, SD_NO_DEADLINE, &err),
                 overlap ? SD_INVALID : SD_OK, &err);
  SD_FUZZ_REQUIRE_OK(mrt_device_sync(device, sd_deadline_in(3600), &err), &err);
}

static void describe_device(void *state, sd_fuzz_input *input) {
  static const char *const names[] = {"cpu:0", "opencl:1", "opencl:", "opencl:1x", "opencl:99999"};
  size_t choice = sd_fuzz_below(input, SD_COUNT(names));
  SD_FUZZ_STEP("parse \"%s\", and ask for the device's attributes", names[choice]);
  DLDevice parsed;
  sd_error err;
  REQUIRE_STATUS(mrt_device_parse(names[choice], &parsed, &err), choice < 2 ? SD_OK : SD_INVALID,
                 &err);
  SD_FUZZ_REQUIRE(choice >= 2 || (parsed.device_id == (int)choice &&
                                  parsed.device_type == (choice ? kDLOpenCL : kDLCPU)),
                  "wrong-result", "%s is taken for another device", names[choice]);
  mrt_value exists, processors, memory;
  SD_FUZZ_REQUIRE_OK(mrt_device_attribute(device, MRT_ATTRIBUTE_EXISTS, &exists, &err), &err);
  SD_FUZZ_REQUIRE_OK(mrt_device_attribute(device, MRT_ATTRIBUTE_PROCESSORS, &processors, &err),
                     &err);
  SD_FUZZ_REQUIRE_OK(mrt_device_attribute(device, MRT_ATTRIBUTE_TOTAL_MEMORY, &memory, &err), &err);
  SD_FUZZ_REQUIRE(exists.integer == 1 && processors.integer > 0 &&
                      memory.integer > processors.integer,
                  "wrong-result", "the device has %jd processors and %jd bytes",
                  (intmax_t)processors.integer, (intmax_t)memory.integer);
}

static bool converts(mrt_value value, mrt_kind wanted) {
  return value.kind == wanted || value.kind == MRT_INT || value.kind == MRT_BOOL;
}

// Without counts of work items, the kernel covers its tensor.
static void launch_on_opencl(void *state, sd_fuzz_input *input) {
  mrt_value real = pick_value(input), whole = pick_value(input);
  int64_t rows = (int64_t)sd_fuzz_below(input, ROWS_MAX + 1);
  size_t count = 2 + sd_fuzz_below(input, 6);
  if (!opencl_kernel) return;
  SD_FUZZ_STEP("launch a kernel with %zu arguments, from a %s and a %s", count,
               mrt_value_type_name(real), mrt_value_type_name(whole));
  int32_t content[ELEMENTS_MAX] = {0};
  MRT_AUTO mrt_tensor *tensor = NULL;
  mrt_layout layout = {{kDLInt, 32, 1}, 2, (const int64_t[]){ROWS_MAX, COLUMNS}};
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_tensor_new(device, layout, &tensor, &err), &err);
  SD_FUZZ_REQUIRE_OK(mrt_tensor_write(tensor, content, sizeof content, SD_NO_DEADLINE, &err), &err);
  const mrt_value one = mrt_int_value(1);
  const mrt_value args[] = {
      real, whole, mrt_object_value(tensor), mrt_int_value(COLUMNS), mrt_int_value(rows), one, one};
  bool is_valid = converts(real, MRT_FLOAT) && converts(whole, MRT_INT) && count >= 3 && count <= 6;
  REQUIRE_STATUS(mrt_call(opencl_kernel, args, count, SD_NO_DEADLINE, NULL, &err),
                 is_valid ? SD_OK : SD_INVALID, &err);
  if (!is_valid) return;
  SD_FUZZ_REQUIRE_OK(mrt_tensor_read(tensor, content, sizeof content, sd_deadline_in(3600), &err),
                     &err);
  int64_t covered = COLUMNS * (count == 3 ? ROWS_MAX : count == 4 ? 1 : rows);
  int64_t sum = (real.kind == MRT_FLOAT ? (int64_t)real.real : real.integer) + whole.integer;
  for (int64_t i = 0; i < ELEMENTS_MAX; i++)
    SD_FUZZ_REQUIRE(content[i] == (i < covered ? 1000 + sum : 0), "wrong-result",
                    "a kernel left %d in element %jd", content[i], (intmax_t)i);
}

static void set_up(void) {
  static const char source[] =
      "__attribute__((reqd_work_group_size(1, 1, 1)))\n"
      "kernel void sum(float real, int whole, global int *out) {\n"
      "  out[get_global_id(1) * 3 + get_global_id(0)] = 1000 + (int)real + whole;\n"
      "}\n";
  sd_error err;
  if (mrt_device_parse(sd_fuzz_device(), &device, &err) != SD_OK ||
      mrt_device_check(device, &err) != SD_OK)
    sd_fuzz_cannot_run("%s", err.message);
  SD_FUZZ_REQUIRE_OK(mrt_register_builtins(&err), &err);
  if (device.device_type != kDLOpenCL) return;
  MRT_AUTO mrt_module *module = NULL;
  SD_FUZZ_REQUIRE_OK(load_content(0, sd_bytes_of(source), device, &module, &err), &err);
  SD_FUZZ_REQUIRE_OK(mrt_module_function(module, "sum", SD_NO_DEADLINE, &opencl_kernel, &err),
                     &err);
}

static void run(sd_fuzz_input *input) {
  static const sd_fuzz_operation operations[] = {fill, compare, copy_within_buffer, describe_device,
                                                 launch_on_opencl};
  static const sd_fuzz_program program = {operations, SD_COUNT(operations), .steps_max = 12};
  sd_fuzz_run_program(&program, NULL, input);
}

SD_FUZZ_TARGET(.summary = "tensors of every element type, filled, compared and given to kernels",
               .is_sequence = true, .uses_device = true, .input_bytes_max = 48, .set_up = set_up,
               .run = run);
