#include "probe/measurement.h"

#include <math.h>

#include "probe/access.h"
#include "probe/client/pattern.h"
#include "probe/kernel/probe_kernel.h"
#include "probe/verdict.h"

#define KERNEL_FILE "shakedown_probe.so"
#define PLAIN_FILE "shakedown_probe.bin"

// The evaluator makes one untimed call, and then the one that it is asked for.
enum { CALLS_PER_EVALUATION = 2, ZERO_TIME_ATTEMPTS = 100 };

void sd_known_tensor_forget(sd_known_tensor *tensor) {
  sd_buffer_free(&tensor->contents);
  *tensor = (sd_known_tensor){0};
}

sd_status sd_probe_fill(sd_probe *probe, sd_session *session, DLDevice device, size_t size,
                        sd_known_tensor *tensor, sd_error *err) {
  if (!tensor->remote.data)
    SD_TRY(sd_session_allocate(session, device, size, &tensor->remote, err));
  sd_buffer_free(&tensor->contents);
  tensor->contents = sd_pattern(sd_random_next(&probe->pattern_seed), size);
  return sd_session_write(session, &tensor->remote, sd_buffer_bytes(&tensor->contents), err);
}

sd_status sd_probe_verify(sd_probe *probe, sd_session *session, const sd_known_tensor *tensor,
                          double delay_s, sd_error *err) {
  SD_TRY(sd_session_ask_to_read(session, &tensor->remote, err));
  if (delay_s > 0) SD_TRY(sd_pause(delay_s, err));
  sd_bytes got;
  sd_status status = sd_session_read(session, tensor->contents.size, &got, err);
  SD_TRY(
      sd_probe_compare(probe, "a tensor", got, (sd_bytes){tensor->contents.data, got.size}, err));
  return status;
}

sd_status sd_call_on_file(sd_session *session, const char *function, const char *name,
                          const sd_buffer *contents, mrt_wire_kind expected, mrt_wire_value *result,
                          sd_error *err) {
  SD_AUTO_FREE char *full_name = sd_format("tvm.rpc.server.%s", function);
  uint64_t handle = 0;
  SD_TRY(sd_session_find(session, full_name, &handle, err));
  mrt_wire_value arguments[] = {MRT_WIRE_STRING_OF(name), {MRT_WIRE_BYTES}};
  if (contents) arguments[1].bytes = sd_buffer_bytes(contents);
  if (sd_session_call(session, handle, arguments, contents ? 2 : 1, expected, result, err) == SD_OK)
    return SD_OK;
  return sd_wrap(err, "%s", function);
}

sd_status sd_probe_verify_file(sd_probe *probe, sd_session *session, const char *name,
                               const sd_buffer *contents, sd_error *err) {
  mrt_wire_value got;
  SD_TRY(sd_call_on_file(session, "download", name, NULL, MRT_WIRE_BYTES, &got, err));
  return sd_probe_compare(probe, "a file", got.bytes, sd_buffer_bytes(contents), err);
}

sd_status sd_probe_load_module(sd_probe *probe, sd_session *session, sd_loaded_kernel *kernel,
                               sd_error *err) {
  mrt_wire_value result;
  SD_TRY(
      sd_call_on_file(session, "upload", KERNEL_FILE, &probe->kernel, MRT_WIRE_NULL, &result, err));
  SD_TRY(sd_call_on_file(session, "load_module", KERNEL_FILE, NULL, MRT_WIRE_MODULE, &result, err));
  kernel->module = result.handle;
  return SD_OK;
}

sd_status sd_probe_make_evaluator(sd_probe *probe, sd_session *session, sd_loaded_kernel *kernel,
                                  sd_error *err) {
  bool is_legacy = session->dialect == MRT_DIALECT_LEGACY;
  mrt_wire_value arguments[12] = {
      {MRT_WIRE_MODULE, .handle = kernel->module},
      MRT_WIRE_STRING_OF(is_legacy ? SD_KERNEL_LEGACY_NAME : SD_KERNEL_CURRENT_NAME)};
  size_t count = 2;
  // Each with the smallest arity that has it.
  static const struct {
    int64_t value;
    size_t arity;
  } numbers[] = {
      {kDLCPU, 8},              // device type
      {0, 8},                   // device index
      {1, 8},                   // number
      {1, 8},                   // repeat
      {0, 8},                   // least time for a repeat
      {ZERO_TIME_ATTEMPTS, 11}, //
      {0, 10},                  // cool-down
      {1, 10},                  // repeats for each cool-down
      {0, 12},                  // bytes of cache to flush
  };
  for (size_t i = 0; i < SD_COUNT(numbers); i++)
    if (numbers[i].arity <= probe->evaluator_arity)
      arguments[count++] = (mrt_wire_value)MRT_WIRE_INT_OF(numbers[i].value);
  arguments[count++] = (mrt_wire_value)MRT_WIRE_STRING_OF("");
  uint64_t factory = 0;
  mrt_wire_value result;
  SD_TRY(sd_session_find(session, "runtime.RPCTimeEvaluator", &factory, err));
  SD_TRY(sd_session_call(session, factory, arguments, count, MRT_WIRE_FUNCTION, &result, err));
  kernel->evaluator = result.handle;
  return SD_OK;
}

sd_status sd_probe_load_kernel(sd_probe *probe, sd_session *session, sd_loaded_kernel *kernel,
                               sd_error *err) {
  SD_TRY(sd_probe_load_module(probe, session, kernel, err));
  return sd_probe_make_evaluator(probe, session, kernel, err);
}

static sd_status check_timing(sd_probe *probe, sd_bytes timing, sd_error *err) {
  double seconds = NAN;
  if (timing.size == sizeof seconds) memcpy(&seconds, timing.data, sizeof seconds);
  if (isfinite(seconds) && seconds >= 0) return SD_OK;
  sd_set_text(&probe->now.difference, "one time was asked for; %zu bytes came, which read as %g s",
              timing.size, seconds);
  return sd_fail(err, SD_FAILED, "a timing came back wrong");
}

static sd_status make_output(sd_session *session, const sd_known_tensor *in, sd_known_tensor *out,
                             sd_error *err) {
  sd_buffer_append(&out->contents, in->contents.data, in->contents.size);
  SD_TRY(sd_buffer_check(&out->contents, err));
  return sd_session_allocate(session, SD_CPU, in->contents.size, &out->remote, err);
}

sd_status sd_probe_time_kernel(sd_probe *probe, sd_session *session, const sd_loaded_kernel *kernel,
                               const sd_known_tensor *in, sd_error *err) {
  SD_AUTO_KNOWN_TENSOR out = {0};
  SD_TRY(make_output(session, in, &out, err));
  sd_pattern_add_one(&out.contents);
  mrt_wire_value timing, arguments[] = {{MRT_WIRE_TENSOR, .tensor = in->remote},
                                        {MRT_WIRE_TENSOR, .tensor = out.remote},
                                        MRT_WIRE_INT_OF(SD_KERNEL_ADD_ONE)};
  SD_TRY(sd_session_call(session, kernel->evaluator, arguments, SD_COUNT(arguments), MRT_WIRE_BYTES,
                         &timing, err));
  SD_TRY(check_timing(probe, timing.bytes, err));
  return sd_probe_verify(probe, session, &out, 0, err);
}

int64_t sd_kernel_sleep_action(double seconds) {
  return (int64_t)ceil(seconds * 1000 / CALLS_PER_EVALUATION);
}

sd_status sd_probe_start_loaded_kernel(sd_probe *probe, sd_session *session,
                                       const sd_loaded_kernel *kernel, int64_t action,
                                       sd_error *err) {
  SD_AUTO_KNOWN_TENSOR data = {0};
  SD_TRY(sd_probe_fill(probe, session, SD_CPU, SD_SMALL_TENSOR_SIZE, &data, err));
  mrt_wire_value tensor = {MRT_WIRE_TENSOR, .tensor = data.remote};
  mrt_wire_value arguments[] = {tensor, tensor, MRT_WIRE_INT_OF(action)};
  mrt_packet call = {MRT_RPC_CALL, kernel->evaluator, .values = arguments,
                     .count = SD_COUNT(arguments)};
  return sd_session_send(session, &call, (sd_bytes){0}, err);
}

sd_status sd_probe_start_kernel(sd_probe *probe, sd_session *session, int64_t action,
                                sd_error *err) {
  sd_loaded_kernel kernel;
  SD_TRY(sd_probe_load_kernel(probe, session, &kernel, err));
  return sd_probe_start_loaded_kernel(probe, session, &kernel, action, err);
}

static sd_status copy_among_tensors(sd_probe *probe, sd_session *session, const sd_known_tensor *in,
                                    sd_error *err) {
  SD_AUTO_KNOWN_TENSOR out = {0};
  SD_TRY(make_output(session, in, &out, err));
  mrt_wire_value ignored, arguments[] = {{MRT_WIRE_TENSOR, .tensor = in->remote},
                                         {MRT_WIRE_TENSOR, .tensor = out.remote},
                                         MRT_WIRE_HANDLE_OF(0)};
  SD_TRY(sd_session_system(session, MRT_RPC_COPY_AMONG_REMOTE, arguments, SD_COUNT(arguments),
                           &ignored, err));
  return sd_probe_verify(probe, session, &out, 0, err);
}

sd_status sd_probe_measure(sd_probe *probe, sd_session *session, sd_error *err) {
  bool has_kernel = probe->kernel.size > 0;
  sd_loaded_kernel kernel;
  mrt_wire_value ignored;
  SD_AUTO_KNOWN_TENSOR in = {0};
  if (has_kernel) SD_TRY(sd_probe_load_kernel(probe, session, &kernel, err));
  SD_TRY(sd_probe_fill(probe, session, SD_CPU, SD_SMALL_TENSOR_SIZE, &in, err));
  SD_TRY(sd_session_on_stream(session, MRT_RPC_SYNC_STREAM, SD_CPU, 0, err));
  if (has_kernel) {
    SD_TRY(sd_probe_time_kernel(probe, session, &kernel, &in, err));
  } else {
    SD_TRY(copy_among_tensors(probe, session, &in, err));
    SD_TRY(
        sd_call_on_file(session, "upload", PLAIN_FILE, &in.contents, MRT_WIRE_NULL, &ignored, err));
  }
  const char *file = has_kernel ? KERNEL_FILE : PLAIN_FILE;
  SD_TRY(
      sd_probe_verify_file(probe, session, file, has_kernel ? &probe->kernel : &in.contents, err));
  return sd_call_on_file(session, "remove", file, NULL, MRT_WIRE_NULL, &ignored, err);
}

sd_status sd_probe_visit(sd_probe *probe, sd_session *session, sd_error *err) {
  SD_TRY(sd_probe_enter(probe, session, 0, err));
  SD_TRY(sd_probe_measure(probe, session, err));
  return sd_session_finish(session, err);
}

static sd_status serve_fresh_client(sd_probe *probe, sd_session *session, DLDevice device,
                                    sd_error *err) {
  sd_check_state *now = &probe->now;
  SD_TRY(sd_probe_enter(probe, session, 0, err));
  double recovery_s = sd_seconds_since(now->fault_ns);
  if (device.device_type != kDLCPU) {
    SD_AUTO_KNOWN_TENSOR data = {0};
    SD_TRY(sd_probe_fill(probe, session, device, SD_SMALL_TENSOR_SIZE, &data, err));
    SD_TRY(sd_probe_verify(probe, session, &data, 0, err));
  }
  SD_TRY(sd_probe_measure(probe, session, err));
  SD_TRY(sd_session_finish(session, err));
  now->slowest_s = fmax(now->slowest_s, recovery_s);
  now->recovery_count++;
  now->recovered = true;
  return SD_OK;
}

sd_status sd_probe_recover_on(sd_probe *probe, DLDevice device, sd_error *err) {
  SD_AUTO_SESSION session = SD_SESSION_CLOSED;
  sd_status status = serve_fresh_client(probe, &session, device, err);
  if (sd_is_peer_failure(status)) sd_probe_blame(probe, true, err);
  return status;
}

sd_status sd_probe_recover(sd_probe *probe, sd_error *err) {
  return sd_probe_recover_on(probe, SD_CPU, err);
}
