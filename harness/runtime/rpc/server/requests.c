#include "runtime/rpc/server/requests.h"

#include <inttypes.h>

#include "runtime/device/memory.h"
#include "runtime/object/module.h"
#include "runtime/object/registry.h"
#include "runtime/rpc/convert.h"
#include "runtime/rpc/server/functions.h"
#include "runtime/wire/result.h"

// A returned tensor has one handle, which stands both for it and for its memory.
static mrt_buffer *find_memory(const mrt_holdings *holdings, uint64_t handle, sd_error *err) {
  mrt_tensor *tensor =
      MRT_CAST(mrt_tensor, mrt_handles_find(&holdings->handles, handle, NULL, err));
  return tensor ? tensor->buffer
                : mrt_handles_find(&holdings->handles, handle, &mrt_buffer_type, err);
}

static sd_status check_device(const mrt_buffer *buffer, DLDevice device, sd_error *err) {
  if (mrt_same_device(buffer->device, device)) return SD_OK;
  return sd_fail(err, SD_INVALID, "the memory is on %s:%d, not on the device that was named",
                 mrt_device_type_name(buffer->device.device_type), buffer->device.device_id);
}

mrt_buffer *mrt_holdings_buffer(const mrt_holdings *holdings, const mrt_wire_tensor *tensor,
                                sd_error *err) {
  mrt_buffer *buffer = find_memory(holdings, tensor->data, err);
  return buffer && check_device(buffer, tensor->device, err) == SD_OK ? buffer : NULL;
}

static sd_status view_tensor(const mrt_holdings *holdings, const mrt_wire_tensor *tensor,
                             mrt_tensor **out, sd_error *err) {
  mrt_buffer *buffer = mrt_holdings_buffer(holdings, tensor, err);
  if (!buffer) return sd_error_status(err);
  return mrt_tensor_view(buffer, tensor->byte_offset, mrt_wire_layout(tensor), out, err);
}

static sd_status take_argument(const mrt_holdings *holdings, const mrt_wire_value *value,
                               mrt_value *out, sd_error *err) {
  void *object = NULL;
  switch (value->kind) {
  case MRT_WIRE_TENSOR: {
    mrt_tensor *tensor = NULL;
    SD_TRY(view_tensor(holdings, &value->tensor, &tensor, err));
    *out = mrt_object_value(tensor);
    return SD_OK;
  }
  case MRT_WIRE_HANDLE: {
    mrt_buffer *buffer = value->handle ? find_memory(holdings, value->handle, err) : NULL;
    *out = (mrt_value){MRT_HANDLE, .handle = buffer ? buffer->data : NULL};
    return buffer || !value->handle ? SD_OK : sd_error_status(err);
  }
  case MRT_WIRE_MODULE:
  case MRT_WIRE_FUNCTION:
  case MRT_WIRE_OBJECT:
    object = mrt_handles_find(&holdings->handles, value->handle, NULL, err);
    *out = mrt_object_value(mrt_retain(object));
    return object ? SD_OK : sd_error_status(err);
  default: return mrt_plain_from_wire(value, out, err);
  }
}

static sd_status hand_out(mrt_holdings *holdings, mrt_object *object, mrt_wire_result *out,
                          sd_error *err) {
  mrt_tensor *tensor = MRT_CAST(mrt_tensor, object);
  mrt_wire_tensor *described = &out->value.tensor;
  if (tensor)
    SD_TRY(mrt_describe_tensor(0, tensor->dl.device, mrt_tensor_layout(tensor), described, err));
  SD_TRY(mrt_handles_add(&holdings->handles, object, &out->owner, err));
  if (tensor) {
    out->value.kind = MRT_WIRE_TENSOR;
    described->data = out->owner;
    described->byte_offset = tensor->dl.byte_offset;
    return SD_OK;
  }
  out->value.kind = mrt_is_a(object, &mrt_function_type) ? MRT_WIRE_FUNCTION
                    : mrt_is_a(object, &mrt_module_type) ? MRT_WIRE_MODULE
                                                         : MRT_WIRE_OBJECT;
  out->value.handle = out->owner;
  return SD_OK;
}

static sd_status call_function(const mrt_holdings *holdings, const mrt_request *request,
                               mrt_value *result, sd_error *err) {
  const mrt_packet *packet = request->packet;
  mrt_function *function =
      mrt_handles_find(&holdings->handles, packet->function, &mrt_function_type, err);
  if (!function) return sd_error_status(err);
  mrt_value args[MRT_WIRE_VALUES_MAX];
  size_t count = 0;
  sd_status status = SD_OK;
  for (; count < packet->count && status == SD_OK; count++) {
    args[count] = mrt_null_value();
    status = take_argument(holdings, &packet->values[count], &args[count], err);
    if (status != SD_OK) sd_error_prefix(err, "argument %zu", count);
  }
  if (status == SD_OK)
    status = mrt_call(function, count ? args : NULL, count, request->deadline, result, err);
  while (count > 0) mrt_value_clear(&args[--count]);
  return status;
}

static sd_status run_call(mrt_holdings *holdings, const mrt_request *request, sd_buffer *reply,
                          sd_error *err) {
  MRT_AUTO_VALUE mrt_value value = {0};
  SD_TRY(call_function(holdings, request, &value, err));
  mrt_wire_result result = {0};
  if (!mrt_plain_to_wire(value, request->dialect, &result.value))
    SD_TRY(hand_out(holdings, value.object, &result, err));
  mrt_result_encode(reply, request->dialect, &result);
  return SD_OK;
}

// A system call. It leaves in *result an int, a string, null, or an object to hand out.
typedef sd_status system_call(mrt_holdings *holdings, const mrt_request *request,
                              const mrt_wire_value *args, mrt_value *result, sd_error *err);

static const mrt_value no_handle = {MRT_HANDLE};

static const mrt_server_function *find_own_function(const char *name) {
  const mrt_server_function *tables[] = {mrt_file_functions, mrt_test_functions};
  for (size_t i = 0; i < SD_COUNT(tables); i++)
    for (const mrt_server_function *entry = tables[i]; entry->code; entry++)
      if (strcmp(entry->signature.name, name) == 0) return entry;
  return NULL;
}

static sd_status get_function(mrt_holdings *holdings, const mrt_request *request,
                              const mrt_wire_value *args, mrt_value *result, sd_error *err) {
  MRT_AUTO_VALUE mrt_value name = {0};
  SD_TRY(mrt_plain_from_wire(&args[0], &name, err));
  mrt_function *function = mrt_registry_find(mrt_value_text(name));
  const mrt_server_function *own = function ? NULL : find_own_function(mrt_value_text(name));
  if (own && own->untyped) SD_TRY(mrt_function_new(own->code, holdings->workdir, &function, err));
  else if (own)
    SD_TRY(mrt_function_new_typed(&own->signature, own->code, holdings->workdir, &function, err));
  *result = function ? mrt_object_value(function) : no_handle;
  return SD_OK;
}

static sd_status free_handle(mrt_holdings *holdings, const mrt_request *request,
                             const mrt_wire_value *args, mrt_value *result, sd_error *err) {
  mrt_object *object = mrt_handles_find(&holdings->handles, args[0].handle, NULL, err);
  if (!object) return sd_error_status(err);
  if (mrt_is_a(object, &mrt_buffer_type) || mrt_is_a(object, &mrt_stream_type))
    return sd_fail(err, SD_INVALID, "a %s is freed through its device", object->type->name);
  mrt_handles_remove(&holdings->handles, args[0].handle);
  return SD_OK;
}

static sd_status set_device(mrt_holdings *holdings, const mrt_request *request,
                            const mrt_wire_value *args, mrt_value *result, sd_error *err) {
  SD_TRY(mrt_device_check(args[0].device, err));
  if (args[0].device.device_type == kDLOpenCL) holdings->workdir->opencl = args[0].device;
  return SD_OK;
}

static sd_status get_attribute(mrt_holdings *holdings, const mrt_request *request,
                               const mrt_wire_value *args, mrt_value *result, sd_error *err) {
  if (args[1].integer < 0 || args[1].integer > INT_MAX) return SD_OK;
  return mrt_device_attribute(args[0].device, (mrt_attribute)args[1].integer, result, err);
}

static sd_status allocate(const mrt_holdings *holdings, DLDevice device, uint64_t size,
                          mrt_value *result, sd_error *err) {
  if (size > holdings->tensor_max)
    return sd_fail(err, SD_LIMIT, "a tensor of %" PRIu64 " bytes is over the limit of %" PRIu64,
                   size, holdings->tensor_max);
  mrt_buffer *buffer = NULL;
  SD_TRY(mrt_buffer_new(device, size, &buffer, err));
  *result = mrt_object_value(buffer);
  return SD_OK;
}

static sd_status alloc_data(mrt_holdings *holdings, const mrt_request *request,
                            const mrt_wire_value *args, mrt_value *result, sd_error *err) {
  return allocate(holdings, args[0].device, (uint64_t)args[1].integer, result, err);
}

static sd_status alloc_tensor(mrt_holdings *holdings, const mrt_request *request,
                              const mrt_wire_value *args, mrt_value *result, sd_error *err) {
  sd_bytes scope = args[1].kind == MRT_WIRE_STRING ? args[1].bytes : sd_bytes_of("");
  if (scope.size > 0 && (scope.size != 6 || memcmp(scope.data, "global", 6) != 0))
    return sd_fail(err, SD_INVALID, "the only memory scope here is 'global'");
  uint64_t size = 0;
  SD_TRY(mrt_wire_tensor_size(&args[0].tensor, request->dialect, &size, err));
  return allocate(holdings, args[0].tensor.device, size, result, err);
}

static sd_status free_data(mrt_holdings *holdings, const mrt_request *request,
                           const mrt_wire_value *args, mrt_value *result, sd_error *err) {
  mrt_buffer *buffer = mrt_handles_find(&holdings->handles, args[1].handle, &mrt_buffer_type, err);
  if (!buffer) return sd_error_status(err);
  SD_TRY(check_device(buffer, args[0].device, err));
  mrt_handles_remove(&holdings->handles, args[1].handle);
  return SD_OK;
}

// Handle 0 is the default stream, which is NULL.
static sd_status find_stream(const mrt_holdings *holdings, uint64_t handle, mrt_stream **out,
                             sd_error *err) {
  *out = handle ? mrt_handles_find(&holdings->handles, handle, &mrt_stream_type, err) : NULL;
  return *out || !handle ? SD_OK : sd_error_status(err);
}

// TVM's clients time and copy, then sync with no stream, and expect the work to be done.
static sd_status sync_stream(mrt_holdings *holdings, const mrt_request *request,
                             const mrt_wire_value *args, mrt_value *result, sd_error *err) {
  mrt_stream *stream = NULL;
  SD_TRY(find_stream(holdings, args[1].handle, &stream, err));
  if (!stream) SD_TRY(mrt_device_sync(args[0].device, request->deadline, err));
  return mrt_stream_sync(args[0].device, stream, request->deadline, err);
}

static sd_status copy_among(mrt_holdings *holdings, const mrt_request *request,
                            const mrt_wire_value *args, mrt_value *result, sd_error *err) {
  MRT_AUTO mrt_tensor *from = NULL, *to = NULL;
  mrt_stream *stream = NULL;
  SD_TRY(view_tensor(holdings, &args[0].tensor, &from, err));
  SD_TRY(view_tensor(holdings, &args[1].tensor, &to, err));
  SD_TRY(find_stream(holdings, args[2].handle, &stream, err));
  return mrt_tensor_copy(from, to, stream, request->deadline, err);
}

static sd_status create_stream(mrt_holdings *holdings, const mrt_request *request,
                               const mrt_wire_value *args, mrt_value *result, sd_error *err) {
  mrt_stream *stream = NULL;
  SD_TRY(mrt_stream_new(args[0].device, &stream, err));
  *result = mrt_object_value(stream);
  return SD_OK;
}

static sd_status free_stream(mrt_holdings *holdings, const mrt_request *request,
                             const mrt_wire_value *args, mrt_value *result, sd_error *err) {
  mrt_stream *stream = NULL;
  SD_TRY(mrt_device_check(args[0].device, err));
  SD_TRY(find_stream(holdings, args[1].handle, &stream, err));
  if (stream) mrt_handles_remove(&holdings->handles, args[1].handle);
  return SD_OK;
}

static sd_status set_stream(mrt_holdings *holdings, const mrt_request *request,
                            const mrt_wire_value *args, mrt_value *result, sd_error *err) {
  mrt_stream *stream = NULL;
  SD_TRY(find_stream(holdings, args[1].handle, &stream, err));
  return mrt_stream_set(args[0].device, stream, err);
}

// The client gets the handle that it has already, and owes no further free.
static sd_status get_stream(mrt_holdings *holdings, const mrt_request *request,
                            const mrt_wire_value *args, mrt_value *result, sd_error *err) {
  MRT_AUTO mrt_stream *stream = NULL;
  SD_TRY(mrt_stream_current(args[0].device, &stream, err));
  uint64_t handle = mrt_handles_search(&holdings->handles, stream);
  *result = (mrt_value){MRT_HANDLE, .handle = (void *)(uintptr_t)handle};
  return SD_OK;
}

static system_call *const system_calls[MRT_RPC_CODE_COUNT] = {
    [MRT_RPC_GET_FUNCTION] = get_function, [MRT_RPC_FREE_HANDLE] = free_handle,
    [MRT_RPC_SET_DEVICE] = set_device,     [MRT_RPC_GET_ATTRIBUTE] = get_attribute,
    [MRT_RPC_ALLOC_DATA] = alloc_data,     [MRT_RPC_FREE_DATA] = free_data,
    [MRT_RPC_SYNC_STREAM] = sync_stream,   [MRT_RPC_COPY_AMONG_REMOTE] = copy_among,
    [MRT_RPC_ALLOC_TENSOR] = alloc_tensor, [MRT_RPC_CREATE_STREAM] = create_stream,
    [MRT_RPC_FREE_STREAM] = free_stream,   [MRT_RPC_SET_STREAM] = set_stream,
    [MRT_RPC_GET_STREAM] = get_stream,
};

sd_status mrt_run_request(mrt_holdings *holdings, const mrt_request *request, sd_buffer *reply,
                          sd_error *err) {
  const mrt_packet *packet = request->packet;
  if (packet->code == MRT_RPC_CALL) return run_call(holdings, request, reply, err);
  MRT_AUTO_VALUE mrt_value result = {0};
  SD_TRY(system_calls[packet->code](holdings, request, packet->values, &result, err));
  mrt_wire_value value;
  if (!mrt_plain_to_wire(result, request->dialect, &value)) {
    value.kind = MRT_WIRE_HANDLE;
    SD_TRY(mrt_handles_add(&holdings->handles, result.object, &value.handle, err));
  }
  mrt_packet_encode(reply, request->dialect,
                    &(mrt_packet){MRT_RPC_RETURN, .values = &value, .count = 1});
  return SD_OK;
}

sd_status mrt_holdings_release(mrt_holdings *holdings, sd_error *err) {
  mrt_handles_clear(&holdings->handles);
  mrt_release(SD_MOVE(holdings->workdir));
  return mrt_devices_reset(SD_NO_DEADLINE, err);
}
