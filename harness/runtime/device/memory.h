// memory.h: buffers and tensors on local devices. Queued work keeps the memory that it uses alive.
#pragma once

#include "runtime/device/stream.h"
#include "runtime/object/tensor.h"

// Allocates memory with undefined content, aligned to MRT_ALIGNMENT. Every live buffer has a
// different, non-null `data`, even if it is empty. On success the caller owns one reference.
SD_MUST_USE sd_status mrt_buffer_new(DLDevice device, size_t size, mrt_buffer **out, sd_error *err);
SD_MUST_USE sd_status mrt_tensor_new(DLDevice device, mrt_layout layout, mrt_tensor **out,
                                     sd_error *err);

// A CPU buffer over memory that the caller keeps valid for the buffer's life. The caller owns one
// reference; NULL when memory runs out.
mrt_buffer *mrt_buffer_borrow(void *data, size_t size);

// Whether `buffer` is on a device of this process, rather than behind a connection.
bool mrt_buffer_is_local(const mrt_buffer *buffer);

// The address of a local CPU buffer, else NULL. Sync before touching it: a server can then copy
// between it and a socket directly.
void *mrt_buffer_host_address(const mrt_buffer *buffer);
void *mrt_tensor_host_address(const mrt_tensor *tensor);

// Copies between local tensors of one size that do not overlap. On one device it is queued on
// `stream`, or on the current stream for NULL. Between the CPU and another device it blocks, and
// `stream` is that device's.
SD_MUST_USE sd_status mrt_tensor_copy(mrt_tensor *from, mrt_tensor *to, mrt_stream *stream,
                                      sd_deadline deadline, sd_error *err);
