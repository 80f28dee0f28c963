// The server functions that a measurement uses: files, modules, random filling and timing.
#include "runtime/object/containers.h"
#include "runtime/rpc/client/exchange.h"
#include "runtime/rpc/limits.h"

// Calls a function that must return a `type`, which the caller then owns.
static void *call_for(const mrt_type *type, mrt_session *session, const char *name,
                      const mrt_value *args, size_t count, sd_deadline deadline, sd_error *err) {
  MRT_AUTO_VALUE mrt_value result = {0};
  if (mrt_session_call(session, name, args, count, deadline, &result, err) != SD_OK) return NULL;
  void *object = mrt_retain(mrt_value_object(result, type));
  if (!object)
    sd_error_set(err, SD_FAILED, "%s returned %s, not a %s", name, mrt_value_type_name(result),
                 type->name);
  return object;
}

sd_status mrt_session_upload(mrt_session *session, const char *name, sd_bytes contents,
                             sd_deadline deadline, sd_error *err) {
  if (contents.size > MRT_FILE_MAX)
    return sd_fail(err, SD_LIMIT, "%s has %zu bytes, which is over the limit of %d", name,
                   contents.size, MRT_FILE_MAX);
  mrt_value args[] = {mrt_text_value(name), mrt_bytes_value(contents)};
  return mrt_session_call(session, "tvm.rpc.server.upload", args, SD_COUNT(args), deadline, NULL,
                          err);
}

sd_status mrt_session_download(mrt_session *session, const char *name, sd_deadline deadline,
                               sd_buffer *out, sd_error *err) {
  mrt_value arg = mrt_text_value(name);
  MRT_AUTO mrt_blob *contents =
      call_for(&mrt_blob_type, session, "tvm.rpc.server.download", &arg, 1, deadline, err);
  if (!contents) return sd_error_status(err);
  sd_buffer_append(out, contents->data, contents->size);
  return sd_buffer_check(out, err);
}

sd_status mrt_session_remove(mrt_session *session, const char *name, sd_deadline deadline,
                             sd_error *err) {
  mrt_value arg = mrt_text_value(name);
  return mrt_session_call(session, "tvm.rpc.server.remove", &arg, 1, deadline, NULL, err);
}

sd_status mrt_session_load_module(mrt_session *session, const char *name, DLDevice device,
                                  sd_deadline deadline, mrt_module **out, sd_error *err) {
  *out = NULL;
  if (device.device_type != kDLCPU)
    SD_TRY(mrt_system_call(session, MRT_RPC_SET_DEVICE, &(mrt_wire_value)MRT_WIRE_DEVICE_OF(device),
                           1, deadline, NULL, err));
  mrt_value arg = mrt_text_value(name);
  *out = call_for(&mrt_module_type, session, "tvm.rpc.server.load_module", &arg, 1, deadline, err);
  return *out ? SD_OK : sd_error_status(err);
}

sd_status mrt_session_random_fill(mrt_session *session, mrt_tensor *tensor, sd_deadline deadline,
                                  sd_error *err) {
  mrt_value arg = mrt_object_value(tensor);
  return mrt_session_call(session, "tvm.contrib.random.random_fill_for_measure", &arg, 1, deadline,
                          NULL, err);
}

sd_status mrt_session_time_evaluator(mrt_session *session, mrt_module *module, const char *name,
                                     DLDevice device, mrt_timing timing, const char *prepare,
                                     sd_deadline deadline, mrt_function **out, sd_error *err) {
  bool legacy = session->dialect == MRT_DIALECT_LEGACY;
  mrt_value preprocessor = mrt_text_value(prepare ? prepare : "");
  mrt_value args[] = {
      mrt_object_value(module),
      mrt_text_value(legacy && module && strcmp(name, "main") == 0 ? "__tvm_main__" : name),
      mrt_int_value(device.device_type),
      mrt_int_value(device.device_id),
      mrt_int_value(timing.number),
      mrt_int_value(timing.repeat),
      mrt_int_value(timing.min_repeat_ms),
      mrt_int_value(timing.zero_limit),
      mrt_int_value(timing.cooldown_ms),
      mrt_int_value(timing.repeats_per_cooldown),
      mrt_int_value((int64_t)timing.flush_bytes),
      preprocessor};
  const char *maker = "runtime.RPCTimeEvaluator";
  *out = call_for(&mrt_function_type, session, maker, args, SD_COUNT(args), deadline, err);
  if (!*out && legacy && err->status == SD_FAILED && timing.flush_bytes == 0) {
    // Releases 0.10 to 0.13 take no cache flush. If this fails too, the first error stands.
    sd_error ignored;
    args[SD_COUNT(args) - 2] = preprocessor;
    *out =
        call_for(&mrt_function_type, session, maker, args, SD_COUNT(args) - 1, deadline, &ignored);
  }
  return *out ? SD_OK : sd_error_status(err);
}
