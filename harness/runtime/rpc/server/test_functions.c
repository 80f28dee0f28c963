// The rpc.test.* functions, which every stock server has and which clients use to try one out.
#include "runtime/device/memory.h"
#include "runtime/object/containers.h"
#include "runtime/rpc/server/functions.h"

static sd_status add(mrt_value a, mrt_value b, mrt_value *result, sd_error *err) {
  if ((a.kind != MRT_INT && a.kind != MRT_FLOAT) || (b.kind != MRT_INT && b.kind != MRT_FLOAT))
    return sd_fail(err, SD_INVALID, "cannot add %s and %s", mrt_value_type_name(a),
                   mrt_value_type_name(b));
  if (a.kind == MRT_FLOAT || b.kind == MRT_FLOAT) {
    *result = mrt_float_value((a.kind == MRT_INT ? (double)a.integer : a.real) +
                              (b.kind == MRT_INT ? (double)b.integer : b.real));
    return SD_OK;
  }
  *result = mrt_int_value(0);
  if (!__builtin_add_overflow(a.integer, b.integer, &result->integer)) return SD_OK;
  return sd_fail(err, SD_LIMIT, "the sum does not fit in 64 bits");
}

static sd_status add_one(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  if (call->count != 1) return sd_fail(err, SD_INVALID, "rpc.test.addone takes one number");
  return add(call->args[0], mrt_int_value(1), result, err);
}

static sd_status add_to_captured(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  if (call->count != 1) return sd_fail(err, SD_INVALID, "this function takes one number");
  return add(((mrt_array *)call->environment)->items[0], call->args[0], result, err);
}

static sd_status add_to_lhs(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  if (call->count != 1) return sd_fail(err, SD_INVALID, "rpc.test.add_to_lhs takes one number");
  MRT_AUTO mrt_array *captured = NULL;
  SD_TRY(mrt_array_from(call->args, 1, &captured, err));
  mrt_function *closure = NULL;
  SD_TRY(mrt_function_new(add_to_captured, captured, &closure, err));
  *result = mrt_object_value(closure);
  return SD_OK;
}

static sd_status join(const mrt_invocation *call, const char *separator, mrt_value *result,
                      sd_error *err) {
  if (call->count != 2) return sd_fail(err, SD_INVALID, "this function takes two values");
  SD_AUTO_BUFFER text = {0};
  for (size_t i = 0; i < 2; i++) {
    mrt_value part = call->args[i];
    if (mrt_value_text(part)) sd_buffer_printf(&text, "%s", mrt_value_text(part));
    else if (part.kind == MRT_INT) sd_buffer_printf(&text, "%lld", (long long)part.integer);
    else if (part.kind == MRT_FLOAT) sd_buffer_printf(&text, "%.15g", part.real);
    else return sd_fail(err, SD_INVALID, "cannot join a %s", mrt_value_type_name(part));
    if (i == 0) sd_buffer_printf(&text, "%s", separator);
  }
  SD_TRY(sd_buffer_check(&text, err));
  return mrt_value_copy(mrt_text_value(sd_buffer_text(&text)), result, err);
}

static sd_status join_with_colon(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  return join(call, ":", result, err);
}

static sd_status join_directly(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  return join(call, "", result, err);
}

static sd_status raise_error(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  return sd_fail(err, SD_FAILED, "%s", call->args[0].text);
}

static sd_status read_element(mrt_tensor *tensor, int64_t index, sd_deadline deadline, double *out,
                              sd_error *err) {
  DLDataType dtype = tensor->dl.dtype;
  size_t size = dtype.bits / 8;
  if (dtype.code != kDLFloat || dtype.lanes != 1 || (dtype.bits != 32 && dtype.bits != 64))
    return sd_fail(err, SD_INVALID, "the tensor is not of float32 or float64");
  if (index < 0 || (uint64_t)index >= tensor->size / size)
    return sd_fail(err, SD_INVALID, "index %lld is outside the tensor", (long long)index);
  float narrow = 0;
  size_t offset = tensor->dl.byte_offset + (size_t)index * size;
  void *to = size == sizeof narrow ? (void *)&narrow : out;
  SD_TRY(mrt_buffer_read(tensor->buffer, offset, to, size, deadline, err));
  if (size == sizeof narrow) *out = narrow;
  return SD_OK;
}

static sd_status expect_ones(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  mrt_tensor *tensor = (mrt_tensor *)call->args[0].object;
  if (tensor->dl.ndim != 2 || tensor->shape[0] != 3 || tensor->shape[1] != 4)
    return sd_fail(err, SD_FAILED, "the tensor is not 3 by 4");
  for (int i = 0; i < 12; i++) {
    double element = 0;
    SD_TRY(read_element(tensor, i, call->deadline, &element, err));
    if (element != 1) return sd_fail(err, SD_FAILED, "element %d is %g, not 1", i, element);
  }
  return SD_OK;
}

static sd_status get_tensor(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  return mrt_value_copy(mrt_object_value(call->environment), result, err);
}

static sd_status count_references(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  *result = mrt_int_value(call->environment->references);
  return SD_OK;
}

// The last argument is the index, and a tensor before it takes the place of the captured one.
static sd_status get_element(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  mrt_object *tensor = call->count == 2 ? call->args[0].object : call->environment;
  *result = mrt_float_value(0);
  return read_element((mrt_tensor *)tensor, call->args[call->count - 1].integer, call->deadline,
                      &result->real, err);
}

static const mrt_server_function tensor_closures[] = {
    {{"get_arr"}, get_tensor},
    {{"ref_count"}, count_references},
    {{"get_elem", {{"index", MRT_INT}}}, get_element},
    {{"get_arr_elem", {{"tensor", MRT_OBJECT, &mrt_tensor_type}, {"index", MRT_INT}}}, get_element},
};

static sd_status close_over_tensor(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  static const float zeros[10];
  MRT_AUTO mrt_tensor *tensor = NULL;
  SD_TRY(mrt_tensor_new(MRT_CPU, (mrt_layout){MRT_FLOAT32, 1, (int64_t[]){SD_COUNT(zeros)}},
                        &tensor, err));
  SD_TRY(mrt_tensor_write(tensor, zeros, sizeof zeros, call->deadline, err));
  for (size_t i = 0; i < SD_COUNT(tensor_closures); i++) {
    const mrt_server_function *entry = &tensor_closures[i];
    if (strcmp(entry->signature.name, call->args[0].text) != 0) continue;
    mrt_function *closure = NULL;
    SD_TRY(mrt_function_new_typed(&entry->signature, entry->code, tensor, &closure, err));
    *result = mrt_object_value(closure);
    return SD_OK;
  }
  return sd_fail(err, SD_FAILED, "unknown name");
}

const mrt_server_function mrt_test_functions[] = {
    {{"rpc.test.addone"}, add_one, .untyped = true},
    {{"rpc.test.add_to_lhs"}, add_to_lhs, .untyped = true},
    {{"rpc.test.strcat"}, join_with_colon, .untyped = true},
    {{"rpc.test.runtime_str_concat"}, join_directly, .untyped = true},
    {{"rpc.test.except", {{"message", MRT_TEXT}}}, raise_error},
    {{"rpc.test.remote_tensor_func", {{"tensor", MRT_OBJECT, &mrt_tensor_type}}}, expect_ones},
    {{"rpc.test.remote_return_nd", {{"name", MRT_TEXT}}}, close_over_tensor},
    {.code = NULL},
};
