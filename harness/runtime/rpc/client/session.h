// session.h: a client's connection to an RPC server, mrt's or TVM's, in either dialect.
//
// A session is an object. What it returns are ordinary tensors, functions and modules that stand
// for remote ones: mrt_call, mrt_tensor_read and mrt_module_function work on them. Each keeps the
// session, and so the device, until it is released. Releasing one blocks for a round trip.
// Use a session and everything from it from one thread at a time.
//
// An error in the server is SD_FAILED, and the session goes on. SD_TIMEOUT (a deadline, or the end
// of the session's own time), SD_CLOSED and SD_PROTOCOL close it, and later calls fail at once.
#pragma once

#include "runtime/kernel/timing.h"
#include "runtime/object/module.h"
#include "runtime/object/tensor.h"
#include "runtime/rpc/transport.h"
#include "runtime/wire/value.h"

typedef struct mrt_session mrt_session;
extern const mrt_type mrt_session_type;

// All zero is fine. Only `transport` must outlive the call.
typedef struct mrt_session_options {
  const char *key;
  double timeout_s;         // the server ends the session after this long; 0 for never
  double release_timeout_s; // bounds each release; 0 for 10 s, INFINITY for none
  double priority;          // with a tracker, the highest goes first
  mrt_dialect dialect;      // what to speak to a server that speaks both
  const mrt_transport *transport;
} mrt_session_options;

// Waits its turn at a busy server. SD_DENIED if the key is refused. The caller owns *out.
SD_MUST_USE sd_status mrt_session_open(const sd_address *server, const mrt_session_options *options,
                                       sd_deadline deadline, mrt_session **out, sd_error *err);
// Waits for the tracker to grant a device of options->key, and opens a session with it. A ticket
// that has gone stale is replaced, up to five times.
SD_MUST_USE sd_status mrt_session_request(const sd_address *tracker,
                                          const mrt_session_options *options, sd_deadline deadline,
                                          mrt_session **out, sd_error *err);
// Drops the connection now, as a killed client would, with nothing freed and no goodbye.
void mrt_session_abandon(mrt_session *session);
mrt_dialect mrt_session_dialect(const mrt_session *session);

// SD_NOT_FOUND if the server has no function of that name. The caller owns *out.
SD_MUST_USE sd_status mrt_session_function(mrt_session *session, const char *name,
                                           sd_deadline deadline, mrt_function **out, sd_error *err);
// Finds the function, once for the session, and calls it as mrt_call does.
SD_MUST_USE sd_status mrt_session_call(mrt_session *session, const char *name,
                                       const mrt_value *args, size_t count, sd_deadline deadline,
                                       mrt_value *result, sd_error *err);

// Files of the session's work directory. A download is appended to `out`.
SD_MUST_USE sd_status mrt_session_upload(mrt_session *session, const char *name, sd_bytes contents,
                                         sd_deadline deadline, sd_error *err);
SD_MUST_USE sd_status mrt_session_download(mrt_session *session, const char *name,
                                           sd_deadline deadline, sd_buffer *out, sd_error *err);
SD_MUST_USE sd_status mrt_session_remove(mrt_session *session, const char *name,
                                         sd_deadline deadline, sd_error *err);
// Loads an uploaded .so, .o or .tar for the CPU, or a .cl for an OpenCL `device` of mrt's server.
SD_MUST_USE sd_status mrt_session_load_module(mrt_session *session, const char *name,
                                              DLDevice device, sd_deadline deadline,
                                              mrt_module **out, sd_error *err);
// The server's time evaluator for a function of `module`, or for a registered one with NULL.
// `prepare` names a server function to use as timing.prepare, or is NULL.
SD_MUST_USE sd_status mrt_session_time_evaluator(mrt_session *session, mrt_module *module,
                                                 const char *name, DLDevice device,
                                                 mrt_timing timing, const char *prepare,
                                                 sd_deadline deadline, mrt_function **out,
                                                 sd_error *err);

// The rest is as in device/, for the server's devices. The caller owns each *out.
SD_MUST_USE sd_status mrt_session_attribute(mrt_session *session, DLDevice device,
                                            mrt_attribute attribute, sd_deadline deadline,
                                            mrt_value *out, sd_error *err);
SD_MUST_USE sd_status mrt_session_tensor_new(mrt_session *session, DLDevice device,
                                             mrt_layout layout, sd_deadline deadline,
                                             mrt_tensor **out, sd_error *err);
// Has the server fill a tensor with random values.
SD_MUST_USE sd_status mrt_session_random_fill(mrt_session *session, mrt_tensor *tensor,
                                              sd_deadline deadline, sd_error *err);

// A stream is an object, freed by its release; NULL is the default stream.
typedef struct mrt_remote mrt_remote_stream;
SD_MUST_USE sd_status mrt_session_stream_new(mrt_session *session, DLDevice device,
                                             sd_deadline deadline, mrt_remote_stream **out,
                                             sd_error *err);
SD_MUST_USE sd_status mrt_session_stream_set(mrt_session *session, DLDevice device,
                                             mrt_remote_stream *stream, sd_deadline deadline,
                                             sd_error *err);
SD_MUST_USE sd_status mrt_session_sync(mrt_session *session, DLDevice device,
                                       mrt_remote_stream *stream, sd_deadline deadline,
                                       sd_error *err);
SD_MUST_USE sd_status mrt_session_copy(mrt_session *session, mrt_tensor *from, mrt_tensor *to,
                                       mrt_remote_stream *stream, sd_deadline deadline,
                                       sd_error *err);
