#include "runtime/rpc/server/service.h"

#include <inttypes.h>
#include <math.h>

#include "runtime/rpc/limits.h"
#include "runtime/rpc/server/libraries.h"
#include "runtime/rpc/server/transfer.h"
#include "runtime/wire/handshake.h"

struct mrt_service {
  const mrt_server_options *options;
  mrt_session_state *state;
  mrt_connection connection;
  sd_deadline deadline;       // of the whole session
  sd_deadline quiet_deadline; // for InitServer, and afterwards for an idle client
  bool initialised, knows_dialect, receiving, left;
  mrt_holdings holdings;
  mrt_payload_copy transfer;
};

sd_status mrt_service_open(const mrt_server_options *options, int fd,
                           const mrt_session_terms *terms, mrt_session_state *state,
                           mrt_service **out, sd_error *err) {
  *out = NULL;
  mrt_service *service = malloc(sizeof *service);
  if (!service) return sd_fail(err, SD_NO_MEMORY, "out of memory for a session");
  *service = (mrt_service){
      options,
      state,
      {options->transport, fd},
      .deadline = terms->deadline,
      .quiet_deadline = mrt_transport_deadline(options->transport, options->handshake_timeout_s),
      .holdings = {.workdir = mrt_workdir_new(terms->workdir_id),
                   .tensor_max = options->tensor_max},
  };
  if (!service->holdings.workdir) {
    free(service);
    return sd_fail(err, SD_NO_MEMORY, "out of memory for a session");
  }
  if (terms->answer_greeting)
    mrt_greeting_encode(&service->connection.out, "server", options->key, 0);
  *out = service;
  return SD_OK;
}

void mrt_service_close(mrt_service *service) {
  if (!service) return;
  sd_error err;
  if (mrt_holdings_release(&service->holdings, &err) != SD_OK)
    mrt_log(service->options->log, "cannot reset the devices: %s", err.message);
  mrt_connection_detach(&service->connection);
  sd_buffer_free(&service->transfer.stage);
  free(service);
}

// Devices keep real time even where the transport does not.
static sd_deadline device_deadline(const mrt_service *service) {
  const mrt_transport *transport = service->options->transport;
  if (sd_deadline_is_none(service->deadline)) return SD_NO_DEADLINE;
  return sd_deadline_in((double)(service->deadline.ns - transport->now_ns(transport)) / 1e9);
}

static void reply_with_null(mrt_service *service, size_t count) {
  mrt_packet reply = {MRT_RPC_RETURN, .values = &(mrt_wire_value){MRT_WIRE_NULL}, .count = count};
  mrt_packet_encode(&service->connection.out, service->state->dialect, &reply);
}

static void reply_with_error(mrt_service *service, const sd_error *error) {
  mrt_exception_encode(&service->connection.out, service->state->dialect, error->message);
}

static sd_status initialise(mrt_service *service, const mrt_packet *packet, sd_error *err) {
  sd_bytes version = sd_bytes_of(MRT_RPC_VERSION);
  if (service->initialised) return sd_fail(err, SD_INVALID, "the session is already initialised");
  if (packet->version.size != version.size ||
      memcmp(packet->version.data, version.data, version.size) != 0)
    return sd_fail(err, SD_INVALID, "the client's protocol version is not " MRT_RPC_VERSION);
  if (packet->count > 0)
    return sd_fail(err, SD_INVALID, "this server has no session constructors; connect without one");
  SD_TRY(mrt_libraries_load(service->options->libraries, err));
  service->initialised = true;
  // The client's dialect is not known yet, and an empty list is the same in both.
  reply_with_null(service, 0);
  return SD_OK;
}

static void finish_receiving(mrt_service *service) {
  service->receiving = false;
  if (service->transfer.buffer) reply_with_null(service, 1);
  else reply_with_error(service, &service->transfer.error);
}

// The first part is read before the reply is begun, so that a failure can still be an Exception.
static sd_status start_sending(mrt_service *service, const mrt_request *request, sd_error *err) {
  mrt_payload_copy *transfer = &service->transfer;
  if (mrt_payload_start(transfer, &service->holdings, request) != SD_OK) {
    *err = transfer->error;
    return sd_error_status(err);
  }
  if (mrt_payload_send(transfer, &service->connection, request->deadline, err) != SD_OK) {
    transfer->left = 0;
    return sd_error_status(err);
  }
  mrt_packet reply = {MRT_RPC_COPY_ACK, .copy_size = request->packet->copy_size};
  mrt_packet_encode(&service->connection.out, request->dialect, &reply);
  return SD_OK;
}

// A failure here is answered, and the session goes on.
static sd_status answer(mrt_service *service, const mrt_packet *packet, sd_error *err) {
  mrt_request request = {packet, service->state->dialect, device_deadline(service)};
  switch (packet->code) {
  case MRT_RPC_INIT_SERVER: return initialise(service, packet, err);
  case MRT_RPC_COPY_FROM_REMOTE: return start_sending(service, &request, err);
  case MRT_RPC_COPY_TO_REMOTE:
    // A refusal is answered once the payload has gone by.
    service->receiving =
        mrt_payload_start(&service->transfer, &service->holdings, &request) != SD_OK ||
        packet->copy_size > 0;
    if (!service->receiving) finish_receiving(service);
    return SD_OK;
  default: return mrt_run_request(&service->holdings, &request, &service->connection.out, err);
  }
}

// A failure here ends the session, since what follows in the stream cannot be trusted.
static sd_status check_request(const mrt_service *service, const mrt_packet *packet,
                               sd_error *err) {
  const char *name = mrt_rpc_code_name(packet->code);
  if (packet->code == MRT_RPC_RETURN || packet->code == MRT_RPC_EXCEPTION ||
      packet->code == MRT_RPC_COPY_ACK)
    return sd_fail(err, SD_PROTOCOL, "the client sent %s, which is a reply", name);
  if (!service->initialised && packet->code != MRT_RPC_INIT_SERVER)
    return sd_fail(err, SD_PROTOCOL, "the client sent %s before InitServer", name);
  if (mrt_packet_payload_size(packet) > service->options->tensor_max)
    return sd_fail(err, SD_LIMIT, "a copy of %" PRIu64 " bytes is over the limit of %" PRIu64,
                   packet->copy_size, service->options->tensor_max);
  return mrt_packet_check_arguments(packet, service->state->dialect, err);
}

static sd_status take_packet(mrt_service *service, sd_error *err) {
  sd_bytes input = mrt_connection_input(&service->connection);
  mrt_dialect dialect = service->state->dialect;
  if (!service->knows_dialect && mrt_dialect_of_request(input, &dialect)) {
    service->knows_dialect = true;
    service->state->dialect = dialect;
  }
  mrt_wire_value values[MRT_WIRE_VALUES_MAX];
  mrt_decoding how = {dialect, MRT_FRAME_MAX, values, SD_COUNT(values)};
  mrt_packet packet;
  size_t consumed = 0;
  SD_TRY(mrt_packet_decode(input, &how, &packet, &consumed, err));
  mrt_connection_consume(&service->connection, consumed);
  service->left = packet.code == MRT_RPC_SHUTDOWN;
  if (service->left || packet.code == MRT_RPC_NONE) return SD_OK;
  SD_TRY(check_request(service, &packet, err));
  if (answer(service, &packet, err) != SD_OK) reply_with_error(service, err);
  return SD_OK;
}

static sd_status receive_request(mrt_service *service, sd_deadline until, sd_error *err) {
  sd_status status = take_packet(service, err);
  if (status != SD_NEED_MORE) return status;
  status = mrt_connection_fill(&service->connection, SIZE_MAX, until, err);
  if (status != SD_CLOSED || err->os_error != 0) return status;
  service->left = mrt_connection_input(&service->connection).size < MRT_PACKET_LENGTH_SIZE;
  return service->left ? SD_OK : sd_wrap(err, "in the middle of a packet");
}

static sd_status send_reply(mrt_service *service, sd_deadline until, sd_error *err) {
  service->state->between_replies = false;
  if (!mrt_connection_has_output(&service->connection))
    return mrt_payload_send(&service->transfer, &service->connection, device_deadline(service),
                            err);
  SD_TRY(mrt_connection_flush(&service->connection, until, err));
  service->state->between_replies = service->transfer.left == 0;
  return SD_OK;
}

// Moves some bytes or handles one request. SD_TIMEOUT if the client allows neither by `until`.
static sd_status make_progress(mrt_service *service, sd_deadline until, sd_error *err) {
  mrt_payload_copy *transfer = &service->transfer;
  if (service->receiving) {
    if (transfer->left > 0)
      SD_TRY(mrt_payload_receive(transfer, &service->connection, until, device_deadline(service),
                                 err));
    if (transfer->left == 0) finish_receiving(service);
    return SD_OK;
  }
  if (transfer->left > 0 || mrt_connection_has_output(&service->connection))
    return send_reply(service, until, err);
  return receive_request(service, until, err);
}

static sd_status give_up_on_silence(const mrt_service *service, sd_error *err) {
  if (service->initialised)
    return sd_fail(err, SD_TIMEOUT, "the client was idle for %g s, the server's --idle-timeout",
                   service->options->idle_timeout_s);
  return sd_fail(err, SD_TIMEOUT, "the client sent no InitServer within %g s",
                 service->options->handshake_timeout_s);
}

sd_status mrt_service_run(mrt_service *service, sd_deadline patience, sd_error *err) {
  const mrt_server_options *options = service->options;
  while (!service->left) {
    if (mrt_transport_passed(options->transport, service->deadline))
      return sd_fail(err, SD_TIMEOUT, "the session has expired");
    sd_deadline own = sd_deadline_min(service->deadline, service->quiet_deadline);
    sd_status status = make_progress(service, sd_deadline_min(own, patience), err);
    if (status == SD_TIMEOUT) {
      if (mrt_transport_passed(options->transport, service->quiet_deadline))
        return give_up_on_silence(service, err);
      if (!mrt_transport_passed(options->transport, service->deadline)) return SD_NEED_MORE;
    } else if (status != SD_OK) {
      return status;
    } else if (service->initialised) {
      service->quiet_deadline =
          isinf(options->idle_timeout_s)
              ? SD_NO_DEADLINE
              : mrt_transport_deadline(options->transport, options->idle_timeout_s);
    }
  }
  return SD_OK;
}

void mrt_service_watch(const mrt_service *service, mrt_watches *watches) {
  bool sending = mrt_connection_has_output(&service->connection);
  mrt_watch(watches, service->connection.fd, sending ? POLLOUT : POLLIN);
  mrt_watch_time(watches, sd_deadline_min(service->deadline, service->quiet_deadline));
}
