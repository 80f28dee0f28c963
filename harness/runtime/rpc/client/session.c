// Opening and closing a session.
#include "runtime/rpc/client/session.h"

#include "runtime/rpc/client/exchange.h"
#include "runtime/rpc/client/tracker_client.h"
#include "runtime/rpc/receive.h"

enum { TICKET_ATTEMPTS = 5 };

static void destroy_session(mrt_object *object) {
  mrt_session *session = (mrt_session *)object;
  while (session->known) {
    SD_AUTO_FREE mrt_known_function *known = session->known;
    session->known = known->next;
    mrt_give_back(session, &(mrt_loan){known->handle, MRT_RPC_FREE_HANDLE, MRT_WIRE_FUNCTION});
  }
  if (session->connection.fd >= 0 && session->knows_dialect) {
    sd_error ignored;
    mrt_packet_encode(&session->connection.out, session->dialect, &(mrt_packet){MRT_RPC_SHUTDOWN});
    (void)!mrt_connection_flush(&session->connection, MRT_NO_WAIT, &ignored);
  }
  mrt_connection_close(&session->connection);
}

const mrt_type mrt_session_type = {"session", .destroy = destroy_session};

static sd_status greet(mrt_connection *connection, const mrt_session_options *options,
                       sd_deadline deadline, sd_error *err) {
  const char *key = options->key ? options->key : "";
  mrt_greeting_encode(&connection->out, "client", key, options->timeout_s);
  SD_TRY(mrt_connection_flush(connection, deadline, err));
  mrt_greeting answer;
  SD_TRY(mrt_receive_greeting(connection, deadline, &answer, err));
  mrt_connection_consume(connection, answer.size);
  if (answer.status == MRT_RPC_MAGIC) return SD_OK;
  return sd_fail(err, SD_DENIED,
                 "it refused the key '%s'\n"
                 "  Give the server's key, or go through its tracker if it has one",
                 key);
}

static sd_status initialise(mrt_session *session, sd_deadline deadline, sd_error *err) {
  mrt_packet packet = {MRT_RPC_INIT_SERVER, .version = sd_bytes_of(MRT_RPC_VERSION)};
  mrt_packet_encode(&session->connection.out, session->dialect, &packet);
  SD_TRY(mrt_exchange(session, MRT_RPC_RETURN, deadline, &packet, err));
  session->knows_dialect = true;
  if (packet.count > 0) return SD_OK;
  // The server speaks both. Some requests look the same in each, so open with one that does not.
  uint64_t none = 0;
  return mrt_system_call_for_handle(session, MRT_RPC_GET_FUNCTION,
                                    &(mrt_wire_value)MRT_WIRE_STRING_OF(""), 1, deadline, &none,
                                    err);
}

sd_status mrt_session_open(const sd_address *server, const mrt_session_options *options,
                           sd_deadline deadline, mrt_session **out, sd_error *err) {
  *out = NULL;
  MRT_AUTO mrt_session *session = mrt_object_new(&mrt_session_type, sizeof *session);
  if (!session) return sd_fail(err, SD_NO_MEMORY, "out of memory for a session");
  session->dialect = options->dialect;
  session->release_timeout_s = options->release_timeout_s > 0 ? options->release_timeout_s : 10;
  SD_TRY(mrt_connection_open(&session->connection, mrt_transport_or_sockets(options->transport),
                             server, deadline, err));
  if (greet(&session->connection, options, deadline, err) != SD_OK ||
      initialise(session, deadline, err) != SD_OK)
    return sd_wrap(err, "handshake with %s", sd_address_format(server).text);
  *out = SD_MOVE(session);
  return SD_OK;
}

static sd_status use_ticket(const mrt_ticket *ticket, mrt_session_options options,
                            sd_deadline deadline, mrt_session **out, sd_error *err) {
  options.key = ticket->match_key;
  return mrt_session_open(&ticket->address, &options, deadline, out, err);
}

sd_status mrt_session_request(const sd_address *tracker, const mrt_session_options *options,
                              sd_deadline deadline, mrt_session **out, sd_error *err) {
  *out = NULL;
  const char *key = options->key ? options->key : "";
  SD_CLEANUP(mrt_connection_close) mrt_connection connection = {.fd = -1};
  SD_TRY(mrt_tracker_connect(&connection, options->transport, tracker, deadline, err));
  for (int attempt = 1;; attempt++) {
    mrt_ticket ticket;
    if (mrt_tracker_ask(&connection, key, options->priority, deadline, err) != SD_OK ||
        mrt_tracker_await(&connection, deadline, &ticket, err) != SD_OK)
      return sd_wrap(err, "waiting for a '%s' from the tracker at %s", key,
                     sd_address_format(tracker).text);
    sd_status status = use_ticket(&ticket, *options, deadline, out, err);
    bool is_stale = status == SD_DENIED || status == SD_CLOSED || status == SD_SYSTEM;
    if (!is_stale || attempt == TICKET_ATTEMPTS) return status;
  }
}

void mrt_session_abandon(mrt_session *session) {
  sd_error cause;
  sd_error_set(&cause, SD_CLOSED, "it was abandoned");
  mrt_session_break(session, &cause);
}

mrt_dialect mrt_session_dialect(const mrt_session *session) { return session->dialect; }
