// tensor.h: memory on a device or behind a connection, and dense row-major tensors over it.
// To allocate on a local device, see device/memory.h.
#pragma once

#include "base/deadline.h"
#include "runtime/object/value.h"

enum { MRT_DIMENSIONS_MAX = 32, MRT_ALIGNMENT = 64 };

typedef struct mrt_buffer mrt_buffer;

// How bytes get in and out. Both block until done; ranges are checked first, and are never empty.
typedef struct mrt_buffer_ops {
  sd_status (*write)(mrt_buffer *buffer, size_t offset, const void *from, size_t size,
                     sd_deadline deadline, sd_error *err);
  sd_status (*read)(mrt_buffer *buffer, size_t offset, void *to, size_t size, sd_deadline deadline,
                    sd_error *err);
} mrt_buffer_ops;

// The base of every kind of memory. A derived type frees `data`; a remote one also holds its
// connection, so that any tensor over it keeps that open.
struct mrt_buffer {
  mrt_object object;
  const mrt_buffer_ops *ops;
  DLDevice device;
  void *data; // an address only for local CPU memory; otherwise a handle
  size_t size;
};
extern const mrt_type mrt_buffer_type;

// Copy between the host and a range of `buffer`, after the work already on the current stream.
// They block until the host's bytes are no longer needed.
SD_MUST_USE sd_status mrt_buffer_write(mrt_buffer *buffer, size_t offset, const void *from,
                                       size_t size, sd_deadline deadline, sd_error *err);
SD_MUST_USE sd_status mrt_buffer_read(mrt_buffer *buffer, size_t offset, void *to, size_t size,
                                      sd_deadline deadline, sd_error *err);

// Fails unless `size` bytes at `offset` lie within `buffer`.
SD_MUST_USE sd_status mrt_buffer_check_range(const mrt_buffer *buffer, size_t offset, size_t size,
                                             sd_error *err);

// An element type and a shape. The dimensions are borrowed.
typedef struct mrt_layout {
  DLDataType dtype;
  int ndim;
  const int64_t *shape;
} mrt_layout;

#define MRT_FLOAT32 ((DLDataType){kDLFloat, 32, 1})

// The bytes that a dense tensor takes. Refuses negative dimensions, too many, and overflow.
SD_MUST_USE sd_status mrt_layout_size(mrt_layout layout, size_t *size, sd_error *err);

// Writes "float32[2,3]", cut to fit `capacity`.
void mrt_layout_format(mrt_layout layout, char *text, size_t capacity);

// Its fields never change; its elements may.
typedef struct mrt_tensor {
  mrt_object object;
  DLTensor dl; // valid while the tensor lives
  mrt_buffer *buffer;
  size_t size; // in bytes
  int64_t shape[];
} mrt_tensor;
extern const mrt_type mrt_tensor_type;

// Makes a tensor over `buffer`, from `offset` bytes into it, and refuses one that does not fit.
// Retains `buffer`. On success the caller owns one reference in *out.
SD_MUST_USE sd_status mrt_tensor_view(mrt_buffer *buffer, size_t offset, mrt_layout layout,
                                      mrt_tensor **out, sd_error *err);

mrt_layout mrt_tensor_layout(const mrt_tensor *tensor);

// As mrt_buffer_write and mrt_buffer_read, for the whole tensor: `size` must be tensor->size.
SD_MUST_USE sd_status mrt_tensor_write(mrt_tensor *tensor, const void *from, size_t size,
                                       sd_deadline deadline, sd_error *err);
SD_MUST_USE sd_status mrt_tensor_read(mrt_tensor *tensor, void *to, size_t size,
                                      sd_deadline deadline, sd_error *err);

// Lends `tensor` to another DLPack library, which calls the deleter. NULL when memory runs out.
DLManagedTensor *mrt_tensor_to_dlpack(mrt_tensor *tensor);
