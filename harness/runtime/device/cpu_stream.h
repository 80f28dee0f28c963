// cpu_stream.h: the CPU's streams, each a queue of calls with a thread. Private to this folder.
#pragma once

#include "runtime/device/backend.h"
#include "runtime/object/function.h"

// As in mrt_backend.
sd_status mrt_cpu_stream_new(int index, mrt_stream **out, sd_error *err);
sd_status mrt_cpu_stream_sync(int index, mrt_stream *stream, sd_deadline deadline,
                              uint64_t *worked_ns, sd_error *err);

// Runs `code` now on the default stream. On another, queues it with its own references to the
// call's environment and arguments, waiting until the call's deadline for room.
SD_MUST_USE sd_status mrt_cpu_stream_run(mrt_stream *stream, mrt_code *code,
                                         const mrt_invocation *call, mrt_value *result,
                                         sd_error *err);
