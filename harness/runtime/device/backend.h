// backend.h: the table behind each type of device, and what the common code shares with it.
// The common code checks devices, streams and ranges first. A NULL stream is the default.
#pragma once

#include "runtime/device/memory.h"

enum { MRT_DEVICES_MAX = 16 }; // of one type

// The base of every back end's stream.
struct mrt_stream {
  mrt_object object;
  DLDevice device;
  bool inherited; // made before a fork: whatever served it is in the parent
  mrt_stream *prev, *next;
};

// A copy between a range of a buffer and the host.
typedef struct mrt_host_copy {
  mrt_buffer *buffer;
  size_t offset;
  size_t size;
  const void *from_host; // one of these two is NULL
  void *to_host;
} mrt_host_copy;

typedef struct mrt_backend {
  DLDeviceType type;
  const char *name;
  // Readies the device, and is cheap once it has. SD_ABSENT: there is no such device.
  sd_status (*open)(int index, sd_error *err);
  // Leaves *out null for an attribute that the device lacks.
  sd_status (*attribute)(int index, mrt_attribute attribute, mrt_value *out, sd_error *err);
  sd_status (*allocate)(int index, size_t size, void **data, sd_error *err); // size > 0
  void (*deallocate)(void *data);
  // Blocks. The stream has just been synced.
  sd_status (*transfer)(mrt_stream *stream, const mrt_host_copy *transfer, sd_error *err);
  // Queues the copy; the deadline bounds the wait for room in the queue.
  sd_status (*copy)(mrt_stream *stream, mrt_tensor *from, mrt_tensor *to, sd_deadline deadline,
                    sd_error *err);
  // Makes an object of a type derived from mrt_stream_type.
  sd_status (*stream_new)(int index, mrt_stream **out, sd_error *err);
  // As mrt_stream_sync. Also gives the time that the stream has spent working, if asked.
  sd_status (*sync)(int index, mrt_stream *stream, sd_deadline deadline, uint64_t *worked_ns,
                    sd_error *err);
} mrt_backend;

extern const mrt_backend mrt_cpu_backend;
extern const mrt_backend mrt_opencl_backend;

// NULL for a type that has none.
const mrt_backend *mrt_backend_of(DLDeviceType type);

// Checks the device, and that `stream` is NULL or a usable stream of it.
SD_MUST_USE sd_status mrt_stream_check(DLDevice device, const mrt_stream *stream, sd_error *err);
