// measurement.h: a measurement as a tuner makes it, with every byte that comes back compared, and
// the proof of recovery that is built on it. These calls block.
#pragma once

#include "probe/run.h"

enum {
  SD_SMALL_TENSOR_SIZE = 4096,
  SD_LARGE_TENSOR_SIZE = 8 << 20, // twice what Linux lets a socket's send buffer grow to
};

// Uploads the kernel, times it on fresh data, and checks the output and the file. With no kernel,
// a copy between tensors stands in for it.
SD_MUST_USE sd_status sd_probe_measure(sd_probe *probe, sd_session *session, sd_error *err);
// The same in a session of its own, from the greeting to Shutdown. The session's fault applies.
SD_MUST_USE sd_status sd_probe_visit(sd_probe *probe, sd_session *session, sd_error *err);

// Proves that a fresh client can measure; if it cannot, the check gets its finding at once.
SD_MUST_USE sd_status sd_probe_recover(sd_probe *probe, sd_error *err);
// The same, and that client begins with a copy to `device` and back on the default stream.
SD_MUST_USE sd_status sd_probe_recover_on(sd_probe *probe, DLDevice device, sd_error *err);

// A remote tensor and what it must hold.
typedef struct sd_known_tensor {
  mrt_wire_tensor remote;
  sd_buffer contents;
} sd_known_tensor;
// Frees our copy only.
void sd_known_tensor_forget(sd_known_tensor *tensor);
#define SD_AUTO_KNOWN_TENSOR SD_CLEANUP(sd_known_tensor_forget) sd_known_tensor

// Allocates it unless that is done, and writes bytes to it that were never sent before.
SD_MUST_USE sd_status sd_probe_fill(sd_probe *probe, sd_session *session, DLDevice device,
                                    size_t size, sd_known_tensor *tensor, sd_error *err);
// Reads it back, after `delay_s` of not reading, and compares as much as arrives.
SD_MUST_USE sd_status sd_probe_verify(sd_probe *probe, sd_session *session,
                                      const sd_known_tensor *tensor, double delay_s, sd_error *err);

// Calls one of the tvm.rpc.server functions with a file's name, and with `contents` if given.
SD_MUST_USE sd_status sd_call_on_file(sd_session *session, const char *function, const char *name,
                                      const sd_buffer *contents, mrt_wire_kind expected,
                                      mrt_wire_value *result, sd_error *err);
SD_MUST_USE sd_status sd_probe_verify_file(sd_probe *probe, sd_session *session, const char *name,
                                           const sd_buffer *contents, sd_error *err);

typedef struct sd_loaded_kernel {
  uint64_t module, evaluator;
} sd_loaded_kernel;

SD_MUST_USE sd_status sd_probe_load_module(sd_probe *probe, sd_session *session,
                                           sd_loaded_kernel *kernel, sd_error *err);
SD_MUST_USE sd_status sd_probe_make_evaluator(sd_probe *probe, sd_session *session,
                                              sd_loaded_kernel *kernel, sd_error *err);
// Both of those.
SD_MUST_USE sd_status sd_probe_load_kernel(sd_probe *probe, sd_session *session,
                                           sd_loaded_kernel *kernel, sd_error *err);
// Times the kernel on `in`, and checks the time and the output.
SD_MUST_USE sd_status sd_probe_time_kernel(sd_probe *probe, sd_session *session,
                                           const sd_loaded_kernel *kernel,
                                           const sd_known_tensor *in, sd_error *err);
// Starts the kernel with an action of probe_kernel.h, without waiting for the reply.
SD_MUST_USE sd_status sd_probe_start_loaded_kernel(sd_probe *probe, sd_session *session,
                                                   const sd_loaded_kernel *kernel, int64_t action,
                                                   sd_error *err);
// Loads it first.
SD_MUST_USE sd_status sd_probe_start_kernel(sd_probe *probe, sd_session *session, int64_t action,
                                            sd_error *err);
// The action that keeps the server inside the evaluator for so long.
int64_t sd_kernel_sleep_action(double seconds);
