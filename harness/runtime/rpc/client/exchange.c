#include "runtime/rpc/client/exchange.h"

#include "runtime/rpc/limits.h"
#include "runtime/wire/result.h"

sd_status mrt_session_break(mrt_session *session, const sd_error *err) {
  if (session->connection.fd >= 0) session->closed_by = *err;
  mrt_connection_close(&session->connection);
  return sd_error_status(err);
}

static sd_status receive_packet(mrt_session *session, sd_deadline deadline, mrt_packet *out,
                                sd_error *err) {
  mrt_connection *connection = &session->connection;
  for (;;) {
    sd_bytes input = mrt_connection_input(connection);
    if (!session->knows_dialect) mrt_dialect_of_init_reply(input, &session->dialect);
    mrt_decoding how = {session->dialect, MRT_FRAME_MAX, session->reply_values,
                        MRT_REPLY_VALUES_MAX};
    size_t consumed = 0;
    sd_status status = mrt_packet_decode(input, &how, out, &consumed, err);
    if (status == SD_OK) mrt_connection_consume(connection, consumed);
    if (status == SD_NEED_MORE) SD_TRY(mrt_connection_fill(connection, SIZE_MAX, deadline, err));
    else if (status != SD_OK || out->code != MRT_RPC_NONE) return status;
  }
}

static sd_status read_exception(const mrt_packet *packet, sd_error *err) {
  if (packet->count != 1 || packet->values[0].kind != MRT_WIRE_STRING)
    return sd_fail(err, SD_PROTOCOL, "the server sent an Exception with no text");
  sd_bytes text = packet->values[0].bytes, prefix = sd_bytes_of(MRT_RPC_TIMEOUT_PREFIX);
  bool expired = text.size >= prefix.size && memcmp(text.data, prefix.data, prefix.size) == 0;
  if (text.size == 0) text = sd_bytes_of("the server reported an error, and gave no text");
  int shown = (int)(text.size < sizeof err->message ? text.size : sizeof err->message);
  return sd_fail(err, expired ? SD_TIMEOUT : SD_FAILED, "%.*s", shown, text.data);
}

static sd_status send_request(mrt_session *session, sd_deadline deadline, sd_error *err) {
  sd_status status = mrt_connection_flush(&session->connection, deadline, err);
  // A server that hung up may have said why.
  mrt_packet last;
  sd_error ignored;
  if (status != SD_CLOSED || receive_packet(session, MRT_NO_WAIT, &last, &ignored) != SD_OK ||
      last.code != MRT_RPC_EXCEPTION)
    return status;
  status = read_exception(&last, err);
  return status == SD_FAILED ? (err->status = SD_CLOSED) : status;
}

static sd_status converse(mrt_session *session, mrt_rpc_code expected, sd_deadline deadline,
                          mrt_packet *reply, sd_error *err) {
  SD_TRY(send_request(session, deadline, err));
  if (receive_packet(session, deadline, reply, err) != SD_OK)
    return sd_wrap(err, "waiting for the server's reply");
  if (reply->code == expected) return SD_OK;
  if (reply->code == MRT_RPC_EXCEPTION) return read_exception(reply, err);
  if (reply->code == MRT_RPC_SHUTDOWN)
    return sd_fail(err, SD_CLOSED, "the server ended the session");
  return sd_fail(err, SD_PROTOCOL, "the server answered with %s, not %s",
                 mrt_rpc_code_name(reply->code), mrt_rpc_code_name(expected));
}

sd_status mrt_exchange(mrt_session *session, mrt_rpc_code expected, sd_deadline deadline,
                       mrt_packet *reply, sd_error *err) {
  if (session->connection.fd < 0) {
    mrt_connection_close(&session->connection); // drops the request
    *err = session->closed_by;
    return sd_wrap(err, "the session is closed");
  }
  sd_status status = converse(session, expected, deadline, reply, err);
  return status == SD_OK || status == SD_FAILED ? status : mrt_session_break(session, err);
}

sd_status mrt_system_call(mrt_session *session, mrt_rpc_code code, const mrt_wire_value *args,
                          size_t count, sd_deadline deadline, mrt_wire_value *result,
                          sd_error *err) {
  mrt_packet packet = {code, .values = args, .count = count};
  mrt_packet_encode(&session->connection.out, session->dialect, &packet);
  SD_TRY(mrt_exchange(session, MRT_RPC_RETURN, deadline, &packet, err));
  if (result) *result = packet.count ? packet.values[0] : (mrt_wire_value){MRT_WIRE_NULL};
  return SD_OK;
}

sd_status mrt_system_call_for_handle(mrt_session *session, mrt_rpc_code code,
                                     const mrt_wire_value *args, size_t count, sd_deadline deadline,
                                     uint64_t *handle, sd_error *err) {
  mrt_wire_value result;
  SD_TRY(mrt_system_call(session, code, args, count, deadline, &result, err));
  if (result.kind == MRT_WIRE_HANDLE || result.kind == MRT_WIRE_NULL) {
    *handle = result.handle;
    return SD_OK;
  }
  sd_error_set(err, SD_PROTOCOL, "the server answered %s with no handle", mrt_rpc_code_name(code));
  mrt_session_break(session, err);
  return SD_PROTOCOL;
}

void mrt_give_back(mrt_session *session, const mrt_loan *loan) {
  if (session->connection.fd < 0 || loan->handle == 0) return;
  mrt_wire_value args[] = {MRT_WIRE_DEVICE_OF(loan->device), MRT_WIRE_HANDLE_OF(loan->handle)};
  mrt_packet packet = {loan->free_code, .values = args, .count = SD_COUNT(args)};
  sd_buffer *out = &session->connection.out;
  if (loan->free_code == MRT_RPC_FREE_HANDLE)
    mrt_free_handle_encode(out, session->dialect, loan->handle, loan->kind);
  else mrt_packet_encode(out, session->dialect, &packet);
  sd_deadline deadline =
      mrt_transport_deadline(session->connection.transport, session->release_timeout_s);
  sd_error ignored;
  (void)!mrt_exchange(session, MRT_RPC_RETURN, deadline, &packet, &ignored);
}
