#include "probe/client/session.h"

#include <inttypes.h>

#include "runtime/wire/handshake.h"

enum { REPLY_SIZE_MAX = 64 << 20 };

void sd_session_abandon(sd_session *session) {
  sd_link_close(&session->link);
  free(session->handles.items);
  free(session->tensors.items);
  *session = (sd_session){session->link, .request_name = session->request_name};
}

sd_status sd_session_knock(sd_session *session, const sd_address *address, const char *key,
                           double timeout_s, sd_error *err) {
  sd_session_abandon(session);
  sd_link *link = &session->link;
  SD_TRY(sd_link_connect(link, address, err));
  SD_AUTO_BUFFER greeting = {0};
  mrt_greeting_encode(&greeting, "client", key, timeout_s);
  size_t fatal_packet = link->fault.fatal_message;
  link->fault.fatal_message = 0;
  sd_status status = sd_link_send(link, &greeting, err);
  link->fault.fatal_message = fatal_packet;
  link->sent = 0;
  return status;
}

sd_status sd_session_await_welcome(sd_session *session, sd_error *err) {
  sd_link *link = &session->link;
  mrt_greeting answer;
  sd_status status;
  while ((status = mrt_greeting_decode(sd_buffer_bytes(&link->in), &answer, err)) == SD_NEED_MORE)
    if (sd_link_receive(link, err) != SD_OK) return sd_wrap(err, "waiting for the handshake");
  if (status != SD_OK) return err->status = SD_PROTOCOL;
  if (answer.status != MRT_RPC_MAGIC) return sd_fail(err, SD_DENIED, "the server refused the key");
  sd_buffer_consume(&link->in, answer.size);
  return SD_OK;
}

sd_status sd_session_send(sd_session *session, const mrt_packet *request, sd_bytes payload,
                          sd_error *err) {
  SD_AUTO_BUFFER message = {0};
  mrt_packet_encode(&message, session->dialect, request);
  sd_buffer_append(&message, payload.data, payload.size);
  session->request_name = mrt_rpc_code_name(request->code);
  if (sd_link_send(&session->link, &message, err) == SD_OK) return SD_OK;
  return sd_wrap(err, "%s", session->request_name);
}

// Only the reply to InitServer can be in a dialect other than the session's.
static void learn_dialect(sd_session *session) {
  if (session->link.sent == 1)
    (void)mrt_dialect_of_init_reply(sd_buffer_bytes(&session->link.in), &session->dialect);
}

static sd_status receive_packet(sd_session *session, mrt_packet *reply, sd_error *err) {
  sd_buffer *in = &session->link.in;
  for (;;) {
    sd_buffer_consume(in, session->reply_size);
    learn_dialect(session);
    mrt_decoding how = {session->dialect, REPLY_SIZE_MAX, session->reply_values,
                        SD_COUNT(session->reply_values)};
    size_t size = 0;
    sd_status status = mrt_packet_decode(sd_buffer_bytes(in), &how, reply, &size, err);
    session->reply_size = status == SD_OK ? size : 0;
    if (status == SD_NEED_MORE) SD_TRY(sd_link_receive(&session->link, err));
    else if (status != SD_OK) return err->status = SD_PROTOCOL;
    else if (reply->code != MRT_RPC_NONE) return SD_OK;
  }
}

static sd_status describe_exception(const mrt_packet *reply, sd_error *err) {
  bool has_text = reply->count == 1 && reply->values[0].kind == MRT_WIRE_STRING;
  sd_bytes text = has_text ? reply->values[0].bytes : sd_bytes_of("");
  bool has_expired =
      memmem(text.data, text.size, MRT_RPC_TIMEOUT_PREFIX, strlen(MRT_RPC_TIMEOUT_PREFIX)) != NULL;
  // A Python traceback ends with the cause.
  size_t skipped = text.size > 300 ? text.size - 300 : 0;
  return sd_fail(err, has_expired ? SD_CLOSED : SD_FAILED, "the server raised \"%.*s\"",
                 (int)(text.size - skipped), (const char *)text.data + skipped);
}

static sd_status receive_expected(sd_session *session, mrt_rpc_code expected, mrt_packet *reply,
                                  sd_error *err) {
  SD_TRY(receive_packet(session, reply, err));
  if (reply->code == expected) return SD_OK;
  if (reply->code == MRT_RPC_EXCEPTION) return describe_exception(reply, err);
  if (reply->code == MRT_RPC_SHUTDOWN) return sd_fail(err, SD_CLOSED, "the server sent Shutdown");
  return sd_fail(err, SD_PROTOCOL, "the reply is a %s packet", mrt_rpc_code_name(reply->code));
}

sd_status sd_session_receive(sd_session *session, mrt_rpc_code expected, mrt_packet *reply,
                             sd_error *err) {
  if (receive_expected(session, expected, reply, err) == SD_OK) return SD_OK;
  return sd_wrap(err, "%s", session->request_name);
}

static sd_status exchange(sd_session *session, const mrt_packet *request, sd_bytes payload,
                          mrt_packet *reply, sd_error *err) {
  SD_TRY(sd_session_send(session, request, payload, err));
  return sd_session_receive(session, MRT_RPC_RETURN, reply, err);
}

sd_status sd_session_init(sd_session *session, const char *version, sd_error *err) {
  mrt_packet request = {MRT_RPC_INIT_SERVER, .version = sd_bytes_of(version)}, reply;
  return exchange(session, &request, (sd_bytes){0}, &reply, err);
}

sd_status sd_session_system(sd_session *session, mrt_rpc_code code, const mrt_wire_value *arguments,
                            size_t count, mrt_wire_value *result, sd_error *err) {
  mrt_packet request = {code, .values = arguments, .count = count}, reply;
  SD_TRY(exchange(session, &request, (sd_bytes){0}, &reply, err));
  if (reply.count != 1)
    return sd_fail(err, SD_PROTOCOL, "%s returned %zu values", session->request_name, reply.count);
  *result = reply.values[0];
  return SD_OK;
}

static sd_status system_for_handle(sd_session *session, mrt_rpc_code code,
                                   const mrt_wire_value *arguments, size_t count, uint64_t *handle,
                                   sd_error *err) {
  mrt_wire_value result;
  SD_TRY(sd_session_system(session, code, arguments, count, &result, err));
  if (result.kind != MRT_WIRE_HANDLE && result.kind != MRT_WIRE_NULL)
    return sd_fail(err, SD_PROTOCOL, "%s returned no handle", session->request_name);
  *handle = result.handle;
  return SD_OK;
}

sd_status sd_session_on_stream(sd_session *session, mrt_rpc_code code, DLDevice device,
                               uint64_t stream, sd_error *err) {
  mrt_wire_value arguments[] = {MRT_WIRE_DEVICE_OF(device), MRT_WIRE_HANDLE_OF(stream)}, ignored;
  return sd_session_system(session, code, arguments, SD_COUNT(arguments), &ignored, err);
}

sd_status sd_session_new_stream(sd_session *session, DLDevice device, uint64_t *stream,
                                sd_error *err) {
  mrt_wire_value argument = MRT_WIRE_DEVICE_OF(device);
  return system_for_handle(session, MRT_RPC_CREATE_STREAM, &argument, 1, stream, err);
}

sd_status sd_session_find(sd_session *session, const char *name, uint64_t *function,
                          sd_error *err) {
  mrt_wire_value argument = MRT_WIRE_STRING_OF(name);
  SD_TRY(system_for_handle(session, MRT_RPC_GET_FUNCTION, &argument, 1, function, err));
  if (!*function) return sd_fail(err, SD_FAILED, "the server has no function %s", name);
  *SD_PUSH(&session->handles) = (mrt_wire_result){{MRT_WIRE_FUNCTION}, *function};
  return SD_OK;
}

sd_status sd_session_call(sd_session *session, uint64_t function, const mrt_wire_value *arguments,
                          size_t count, mrt_wire_kind expected, mrt_wire_value *result,
                          sd_error *err) {
  mrt_packet request = {MRT_RPC_CALL, function, .values = arguments, .count = count}, reply;
  SD_TRY(exchange(session, &request, (sd_bytes){0}, &reply, err));
  mrt_wire_result returned;
  SD_TRY(mrt_result_decode(&reply, session->dialect, &returned, err));
  if (returned.owner) *SD_PUSH(&session->handles) = returned;
  *result = returned.value;
  if (expected == MRT_WIRE_NULL || result->kind == expected) return SD_OK;
  return sd_fail(err, SD_PROTOCOL, "a call returned the wrong kind of value");
}

sd_status sd_session_allocate(sd_session *session, DLDevice device, size_t size,
                              mrt_wire_tensor *out, sd_error *err) {
  *out = (mrt_wire_tensor){.device = device, .dtype = {kDLUInt, 32, 1}, .ndim = 1};
  out->shape[0] = (int64_t)(size / sizeof(uint32_t));
  mrt_wire_value arguments[] = {{MRT_WIRE_TENSOR, .tensor = *out}, {MRT_WIRE_NULL}};
  SD_TRY(system_for_handle(session, MRT_RPC_ALLOC_TENSOR, arguments, SD_COUNT(arguments),
                           &out->data, err));
  if (!out->data) return sd_fail(err, SD_FAILED, "allocating %zu bytes gave a null handle", size);
  *SD_PUSH(&session->tensors) = *out;
  return SD_OK;
}

sd_status sd_session_free(sd_session *session, const mrt_wire_tensor *tensor, sd_error *err) {
  mrt_wire_tensor freed = *tensor;
  SD_EACH(held, &session->tensors) {
    if (held->data != freed.data || held->device.device_type != freed.device.device_type) continue;
    *held = session->tensors.items[--session->tensors.count];
    break;
  }
  return sd_session_on_stream(session, MRT_RPC_FREE_DATA, freed.device, freed.data, err);
}

sd_status sd_session_write(sd_session *session, const mrt_wire_tensor *tensor, sd_bytes bytes,
                           sd_error *err) {
  mrt_packet request = {MRT_RPC_COPY_TO_REMOTE, .tensor = *tensor, .copy_size = bytes.size}, reply;
  return exchange(session, &request, bytes, &reply, err);
}

sd_status sd_session_ask_to_read(sd_session *session, const mrt_wire_tensor *tensor,
                                 sd_error *err) {
  uint64_t size = (uint64_t)tensor->shape[0] * sizeof(uint32_t);
  mrt_packet request = {MRT_RPC_COPY_FROM_REMOTE, .tensor = *tensor, .copy_size = size};
  return sd_session_send(session, &request, (sd_bytes){0}, err);
}

sd_status sd_session_read(sd_session *session, size_t size, sd_bytes *bytes, sd_error *err) {
  *bytes = (sd_bytes){0};
  mrt_packet reply;
  SD_TRY(sd_session_receive(session, MRT_RPC_COPY_ACK, &reply, err));
  if (reply.copy_size != size)
    return sd_fail(err, SD_PROTOCOL, "a copy of %zu bytes was answered with %" PRIu64, size,
                   reply.copy_size);
  sd_buffer *in = &session->link.in;
  size_t start = session->reply_size;
  sd_status status = SD_OK;
  while (status == SD_OK && in->size - start < size) status = sd_link_receive(&session->link, err);
  *bytes = (sd_bytes){in->data + start, in->size - start < size ? in->size - start : size};
  session->reply_size += bytes->size;
  return status == SD_OK ? SD_OK
                         : sd_wrap(err, "after %zu of a copy's %zu bytes", bytes->size, size);
}

static sd_status free_handle(sd_session *session, const mrt_wire_result *held, sd_error *err) {
  SD_AUTO_BUFFER message = {0};
  mrt_free_handle_encode(&message, session->dialect, held->owner, held->value.kind);
  session->request_name = mrt_rpc_code_name(MRT_RPC_FREE_HANDLE);
  SD_TRY(sd_link_send(&session->link, &message, err));
  mrt_packet reply;
  return sd_session_receive(session, MRT_RPC_RETURN, &reply, err);
}

sd_status sd_session_finish(sd_session *session, sd_error *err) {
  while (session->tensors.count > 0) SD_TRY(sd_session_free(session, session->tensors.items, err));
  while (session->handles.count > 0)
    SD_TRY(free_handle(session, &session->handles.items[--session->handles.count], err));
  SD_TRY(sd_session_send(session, &(mrt_packet){MRT_RPC_SHUTDOWN}, (sd_bytes){0}, err));
  sd_session_abandon(session);
  return SD_OK;
}
