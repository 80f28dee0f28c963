// stream.h: ordered queues of device work, each thread's current one, and timers.
// Everywhere a NULL stream is the device's default. On the CPU that runs work at once on the
// calling thread, and every other stream has a thread of its own. Streams do not wait for each
// other, and do not survive a fork. Any thread may call.
#pragma once

#include "runtime/device/device.h"

// An object: mrt_release frees it, which waits for its work (sync first to bound that wait) and
// makes the default stream current wherever this one was.
typedef struct mrt_stream mrt_stream;
extern const mrt_type mrt_stream_type;

// On success the caller owns one reference in *out.
SD_MUST_USE sd_status mrt_stream_new(DLDevice device, mrt_stream **out, sd_error *err);

// Sends this thread's kernels, copies and timers on `device` to `stream`. Adds no reference.
SD_MUST_USE sd_status mrt_stream_set(DLDevice device, mrt_stream *stream, sd_error *err);

// On success the caller owns one reference in *out, which is NULL for the default stream.
SD_MUST_USE sd_status mrt_stream_current(DLDevice device, mrt_stream **out, sd_error *err);

// Waits for the work on `stream`, and reports, once, the first failure since the last wait. After
// a timeout the work goes on.
SD_MUST_USE sd_status mrt_stream_sync(DLDevice device, mrt_stream *stream, sd_deadline deadline,
                                      sd_error *err);

// The same for this thread's current stream.
SD_MUST_USE sd_status mrt_device_sync(DLDevice device, sd_deadline deadline, sd_error *err);

// Times the current stream, which must stay current in between. It counts only the time that the
// device spent working, so no work reads as exactly zero; the CPU's default stream is the calling
// thread, whose time all counts. Both calls sync. There is nothing to free.
typedef struct mrt_timer {
  DLDevice device;
  uint64_t start_ns;
} mrt_timer;

SD_MUST_USE sd_status mrt_timer_start(mrt_timer *timer, DLDevice device, sd_deadline deadline,
                                      sd_error *err);
SD_MUST_USE sd_status mrt_timer_stop(const mrt_timer *timer, sd_deadline deadline, double *seconds,
                                     sd_error *err);
