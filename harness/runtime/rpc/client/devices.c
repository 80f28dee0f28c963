// The server's memory, devices and streams.
#include "runtime/rpc/client/remote.h"
#include "runtime/rpc/convert.h"

typedef struct remote_buffer {
  mrt_buffer base; // `data` is the server's handle
  mrt_remote *owner;
} remote_buffer;

static void destroy_buffer(mrt_object *object) { mrt_release(((remote_buffer *)object)->owner); }

static const mrt_type remote_buffer_type = {"remote buffer", &mrt_buffer_type, destroy_buffer};

// The range goes as a whole tensor of bytes, since a stock server copies nothing less on a device.
static mrt_session *begin_copy(mrt_buffer *buffer, mrt_rpc_code code, size_t offset, size_t size) {
  mrt_session *session = ((remote_buffer *)buffer)->owner->session;
  mrt_wire_tensor range = {(uintptr_t)buffer->data, buffer->device, {kDLUInt, 8, 1}, 1, offset,
                           {(int64_t)size}};
  mrt_packet request = {code, .tensor = range, .copy_size = size};
  mrt_packet_encode(&session->connection.out, session->dialect, &request);
  return session;
}

static sd_status write_remote(mrt_buffer *buffer, size_t offset, const void *from, size_t size,
                              sd_deadline deadline, sd_error *err) {
  mrt_session *session = begin_copy(buffer, MRT_RPC_COPY_TO_REMOTE, offset, size);
  session->connection.payload = (sd_bytes){from, size};
  mrt_packet reply;
  return mrt_exchange(session, MRT_RPC_RETURN, deadline, &reply, err);
}

static sd_status receive_payload(mrt_session *session, const mrt_packet *reply, uint8_t *to,
                                 size_t size, sd_deadline deadline, sd_error *err) {
  if (reply->copy_size != size)
    return sd_fail(err, SD_PROTOCOL, "the server sent %llu bytes for a copy of %zu",
                   (unsigned long long)reply->copy_size, size);
  for (size_t done = 0, got = 0; done < size; done += got)
    SD_TRY(mrt_connection_read(&session->connection, to + done, size - done, deadline, &got, err));
  return SD_OK;
}

static sd_status read_remote(mrt_buffer *buffer, size_t offset, void *to, size_t size,
                             sd_deadline deadline, sd_error *err) {
  mrt_session *session = begin_copy(buffer, MRT_RPC_COPY_FROM_REMOTE, offset, size);
  mrt_packet reply;
  SD_TRY(mrt_exchange(session, MRT_RPC_COPY_ACK, deadline, &reply, err));
  if (receive_payload(session, &reply, to, size, deadline, err) == SD_OK) return SD_OK;
  return mrt_session_break(session, err);
}

sd_status mrt_remote_tensor(mrt_remote *owner, const mrt_wire_tensor *described, mrt_tensor **out,
                            sd_error *err) {
  static const mrt_buffer_ops ops = {.write = write_remote, .read = read_remote};
  size_t size = 0;
  SD_TRY(mrt_layout_size(mrt_wire_layout(described), &size, err));
  MRT_AUTO remote_buffer *buffer = mrt_object_new(&remote_buffer_type, sizeof *buffer);
  if (!buffer) return sd_fail(err, SD_NO_MEMORY, "out of memory for a remote buffer");
  buffer->owner = mrt_retain(owner);
  buffer->base.ops = &ops;
  buffer->base.device = described->device;
  buffer->base.data = (void *)(uintptr_t)described->data;
  buffer->base.size = described->byte_offset + size; // if this wraps, the view is refused
  return mrt_tensor_view(&buffer->base, described->byte_offset, mrt_wire_layout(described), out,
                         err);
}

sd_status mrt_remote_tensor_describe(const mrt_session *session, const mrt_tensor *tensor,
                                     mrt_wire_value *out, sd_error *err) {
  const remote_buffer *buffer = MRT_CAST(remote_buffer, tensor->buffer);
  SD_TRY(mrt_remote_check(session, buffer ? buffer->owner : NULL, err));
  *out = (mrt_wire_value){MRT_WIRE_TENSOR};
  SD_TRY(mrt_describe_tensor((uintptr_t)tensor->buffer->data, tensor->dl.device,
                             mrt_tensor_layout(tensor), &out->tensor, err));
  out->tensor.byte_offset = tensor->dl.byte_offset;
  return SD_OK;
}

sd_status mrt_session_tensor_new(mrt_session *session, DLDevice device, mrt_layout layout,
                                 sd_deadline deadline, mrt_tensor **out, sd_error *err) {
  *out = NULL;
  size_t size = 0;
  SD_TRY(mrt_layout_size(layout, &size, err));
  mrt_wire_value args[] = {{MRT_WIRE_TENSOR}, {MRT_WIRE_NULL}};
  mrt_wire_tensor *described = &args[0].tensor;
  SD_TRY(mrt_describe_tensor(0, device, layout, described, err));
  SD_TRY(mrt_system_call_for_handle(session, MRT_RPC_ALLOC_TENSOR, args, SD_COUNT(args), deadline,
                                    &described->data, err));
  MRT_AUTO mrt_remote *owner = NULL;
  SD_TRY(mrt_remote_new(session, (mrt_loan){described->data, MRT_RPC_FREE_DATA, .device = device},
                        &owner, err));
  return mrt_remote_tensor(owner, described, out, err);
}

sd_status mrt_session_attribute(mrt_session *session, DLDevice device, mrt_attribute attribute,
                                sd_deadline deadline, mrt_value *out, sd_error *err) {
  *out = mrt_null_value();
  mrt_wire_value args[] = {MRT_WIRE_DEVICE_OF(device), MRT_WIRE_INT_OF(attribute)}, result;
  SD_TRY(mrt_system_call(session, MRT_RPC_GET_ATTRIBUTE, args, SD_COUNT(args), deadline, &result,
                         err));
  MRT_AUTO_VALUE mrt_value plain = {0};
  SD_TRY(mrt_plain_from_wire(&result, &plain, err));
  return mrt_value_copy(plain, out, err);
}

sd_status mrt_session_stream_new(mrt_session *session, DLDevice device, sd_deadline deadline,
                                 mrt_remote_stream **out, sd_error *err) {
  *out = NULL;
  mrt_loan loan = {.free_code = MRT_RPC_FREE_STREAM, .device = device};
  SD_TRY(mrt_system_call_for_handle(session, MRT_RPC_CREATE_STREAM,
                                    &(mrt_wire_value)MRT_WIRE_DEVICE_OF(device), 1, deadline,
                                    &loan.handle, err));
  return mrt_remote_new(session, loan, out, err);
}

// A system call whose last argument is `stream`.
static sd_status call_with_stream(mrt_session *session, mrt_rpc_code code, mrt_wire_value *args,
                                  size_t count, const mrt_remote_stream *stream,
                                  sd_deadline deadline, sd_error *err) {
  if (stream) SD_TRY(mrt_remote_check(session, stream, err));
  args[count - 1] = (mrt_wire_value)MRT_WIRE_HANDLE_OF(stream ? stream->loan.handle : 0);
  return mrt_system_call(session, code, args, count, deadline, NULL, err);
}

sd_status mrt_session_stream_set(mrt_session *session, DLDevice device, mrt_remote_stream *stream,
                                 sd_deadline deadline, sd_error *err) {
  mrt_wire_value args[2] = {MRT_WIRE_DEVICE_OF(device)};
  return call_with_stream(session, MRT_RPC_SET_STREAM, args, SD_COUNT(args), stream, deadline, err);
}

sd_status mrt_session_sync(mrt_session *session, DLDevice device, mrt_remote_stream *stream,
                           sd_deadline deadline, sd_error *err) {
  mrt_wire_value args[2] = {MRT_WIRE_DEVICE_OF(device)};
  return call_with_stream(session, MRT_RPC_SYNC_STREAM, args, SD_COUNT(args), stream, deadline,
                          err);
}

sd_status mrt_session_copy(mrt_session *session, mrt_tensor *from, mrt_tensor *to,
                           mrt_remote_stream *stream, sd_deadline deadline, sd_error *err) {
  mrt_wire_value args[3];
  SD_TRY(mrt_remote_tensor_describe(session, from, &args[0], err));
  SD_TRY(mrt_remote_tensor_describe(session, to, &args[1], err));
  return call_with_stream(session, MRT_RPC_COPY_AMONG_REMOTE, args, SD_COUNT(args), stream,
                          deadline, err);
}
