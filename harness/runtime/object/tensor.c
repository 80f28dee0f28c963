#include "runtime/object/tensor.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

const mrt_type mrt_buffer_type = {.name = "buffer"};

sd_status mrt_buffer_check_range(const mrt_buffer *buffer, size_t offset, size_t size,
                                 sd_error *err) {
  if (offset <= buffer->size && size <= buffer->size - offset) return SD_OK;
  return sd_fail(err, SD_INVALID, "%zu bytes at offset %zu do not fit in a buffer of %zu", size,
                 offset, buffer->size);
}

sd_status mrt_buffer_write(mrt_buffer *buffer, size_t offset, const void *from, size_t size,
                           sd_deadline deadline, sd_error *err) {
  SD_TRY(mrt_buffer_check_range(buffer, offset, size, err));
  return size > 0 ? buffer->ops->write(buffer, offset, from, size, deadline, err) : SD_OK;
}

sd_status mrt_buffer_read(mrt_buffer *buffer, size_t offset, void *to, size_t size,
                          sd_deadline deadline, sd_error *err) {
  SD_TRY(mrt_buffer_check_range(buffer, offset, size, err));
  return size > 0 ? buffer->ops->read(buffer, offset, to, size, deadline, err) : SD_OK;
}

sd_status mrt_layout_size(mrt_layout layout, size_t *size, sd_error *err) {
  *size = 0;
  if (layout.ndim < 0 || layout.ndim > MRT_DIMENSIONS_MAX)
    return sd_fail(err, SD_INVALID, "a tensor has 0 to %d dimensions, not %d", MRT_DIMENSIONS_MAX,
                   layout.ndim);
  int64_t bits = (int64_t)layout.dtype.bits * layout.dtype.lanes;
  if (bits == 0) return sd_fail(err, SD_INVALID, "a tensor's element type needs bits and lanes");
  for (int i = 0; i < layout.ndim; i++) {
    if (layout.shape[i] < 0)
      return sd_fail(err, SD_INVALID, "dimension %d of a tensor is %" PRId64, i, layout.shape[i]);
    if (__builtin_mul_overflow(bits, layout.shape[i], &bits))
      return sd_fail(err, SD_INVALID, "a tensor's size overflows at dimension %d", i);
  }
  *size = ((size_t)bits + 7) / 8;
  return SD_OK;
}

void mrt_layout_format(mrt_layout layout, char *text, size_t capacity) {
  static const char *const codes[] = {"int",    "uint",    "float", "handle",
                                      "bfloat", "complex", "bool"};
  DLDataType dtype = layout.dtype;
  size_t used =
      (size_t)snprintf(text, capacity, "%s%d",
                       dtype.code < SD_COUNT(codes) ? codes[dtype.code] : "custom", dtype.bits);
  if (dtype.lanes != 1 && used < capacity)
    used += (size_t)snprintf(text + used, capacity - used, "x%d", dtype.lanes);
  for (int i = 0; i < layout.ndim && used < capacity; i++)
    used += (size_t)snprintf(text + used, capacity - used, "%c%" PRId64, i == 0 ? '[' : ',',
                             layout.shape[i]);
  if (used < capacity) snprintf(text + used, capacity - used, layout.ndim > 0 ? "]" : "[]");
}

static void tensor_destroy(mrt_object *object) { mrt_release(((mrt_tensor *)object)->buffer); }

const mrt_type mrt_tensor_type = {.name = "tensor", .destroy = tensor_destroy};

sd_status mrt_tensor_view(mrt_buffer *buffer, size_t offset, mrt_layout layout, mrt_tensor **out,
                          sd_error *err) {
  *out = NULL;
  size_t size = 0;
  SD_TRY(mrt_layout_size(layout, &size, err));
  SD_TRY(mrt_buffer_check_range(buffer, offset, size, err));
  size_t shape_size = (size_t)layout.ndim * sizeof *layout.shape;
  mrt_tensor *tensor = mrt_object_new(&mrt_tensor_type, sizeof *tensor + shape_size);
  if (!tensor) return sd_fail(err, SD_NO_MEMORY, "out of memory making a tensor");
  if (shape_size > 0) memcpy(tensor->shape, layout.shape, shape_size);
  tensor->dl = (DLTensor){.data = buffer->data,
                          .device = buffer->device,
                          .ndim = layout.ndim,
                          .dtype = layout.dtype,
                          .shape = tensor->shape,
                          .byte_offset = offset};
  tensor->buffer = mrt_retain(buffer);
  tensor->size = size;
  *out = tensor;
  return SD_OK;
}

mrt_layout mrt_tensor_layout(const mrt_tensor *tensor) {
  return (mrt_layout){tensor->dl.dtype, tensor->dl.ndim, tensor->shape};
}

static sd_status check_whole(const mrt_tensor *tensor, size_t size, sd_error *err) {
  if (size == tensor->size) return SD_OK;
  return sd_fail(err, SD_INVALID, "cannot copy %zu bytes: the tensor has %zu", size, tensor->size);
}

sd_status mrt_tensor_write(mrt_tensor *tensor, const void *from, size_t size, sd_deadline deadline,
                           sd_error *err) {
  SD_TRY(check_whole(tensor, size, err));
  return mrt_buffer_write(tensor->buffer, tensor->dl.byte_offset, from, size, deadline, err);
}

sd_status mrt_tensor_read(mrt_tensor *tensor, void *to, size_t size, sd_deadline deadline,
                          sd_error *err) {
  SD_TRY(check_whole(tensor, size, err));
  return mrt_buffer_read(tensor->buffer, tensor->dl.byte_offset, to, size, deadline, err);
}

static void return_loan(DLManagedTensor *loan) {
  mrt_release(loan->manager_ctx);
  free(loan);
}

DLManagedTensor *mrt_tensor_to_dlpack(mrt_tensor *tensor) {
  DLManagedTensor *loan = malloc(sizeof *loan);
  if (loan) *loan = (DLManagedTensor){tensor->dl, mrt_retain(tensor), return_loan};
  return loan;
}
