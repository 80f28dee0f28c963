// Accidents before a session has begun, and clients that are in each other's way.
#include "probe/checks/checks.h"
#include "runtime/wire/handshake.h"

// The link stays open. No ticket is taken: one that went unused would be a second fault.
static sd_status dial_and_send(sd_probe *probe, sd_link *link, sd_bytes bytes, sd_error *err) {
  *link = sd_probe_link(probe);
  SD_TRY(sd_link_connect(link, &probe->server, err));
  SD_AUTO_BUFFER message = {0};
  sd_buffer_append(&message, bytes.data, bytes.size);
  return sd_link_send(link, &message, err);
}

static sd_buffer greeting_for(const char *key) {
  sd_buffer greeting = {0};
  mrt_greeting_encode(&greeting, "client", key, 0);
  sd_must(greeting.failed ? NULL : greeting.data);
  return greeting;
}

sd_status sd_check_silent_client(sd_probe *probe, sd_error *err) {
  SD_AUTO_BUFFER greeting = greeting_for(probe->settings->key);
  const size_t sizes[] = {0, greeting.size - 1};
  for (size_t i = 0; i < SD_COUNT(sizes); i++) {
    SD_AUTO_LINK link = SD_LINK_CLOSED;
    SD_TRY(dial_and_send(probe, &link, (sd_bytes){greeting.data, sizes[i]}, err));
    sd_probe_fault(probe, "a client connected and %s",
                   sizes[i] ? "fell silent within its greeting" : "sent nothing");
    SD_TRY(sd_probe_recover(probe, err));
  }
  return SD_OK;
}

sd_status sd_check_cut_greeting(sd_probe *probe, sd_error *err) {
  SD_AUTO_BUFFER greeting = greeting_for(probe->settings->key);
  const size_t sizes[] = {2, 4, 6, 8, greeting.size - 1};
  for (size_t i = 0; i < SD_COUNT(sizes); i++) {
    SD_AUTO_LINK link = SD_LINK_CLOSED;
    SD_TRY(dial_and_send(probe, &link, (sd_bytes){greeting.data, sizes[i]}, err));
    sd_link_close(&link);
    sd_probe_fault(probe, "a client died after %zu bytes of its greeting", sizes[i]);
    SD_TRY(sd_probe_recover(probe, err));
  }
  return SD_OK;
}

static sd_status send_and_leave(sd_probe *probe, sd_bytes bytes, sd_error *err) {
  SD_AUTO_LINK link = SD_LINK_CLOSED;
  SD_TRY(dial_and_send(probe, &link, bytes, err));
  return sd_link_leave(&link, err);
}

sd_status sd_check_port_check(sd_probe *probe, sd_error *err) {
  mrt_ticket ticket;
  SD_TRY(sd_probe_take_ticket(probe, &ticket, err));
  SD_TRY(send_and_leave(probe, (sd_bytes){0}, err));
  sd_probe_fault(probe, "a client connected and closed at once");
  if (!probe->settings->through_tracker) return SD_OK;
  SD_AUTO_SESSION session = SD_SESSION_CLOSED;
  sd_status status = sd_probe_redeem(probe, &ticket, &session, err);
  if (status == SD_OK) return sd_session_finish(&session, err);
  if (status != SD_DENIED) return status;
  sd_probe_warn(probe, "protocol-error", "a port check voided the ticket of another client");
  return SD_OK;
}

sd_status sd_check_empty_key(sd_probe *probe, sd_error *err) {
  uint8_t greeting[8] = {0};
  sd_store_le32(greeting, MRT_RPC_MAGIC);
  SD_TRY(send_and_leave(probe, (sd_bytes){greeting, sizeof greeting}, err));
  sd_probe_fault(probe, "a client sent a greeting with no key");
  return SD_OK;
}

static sd_status send_wrong_version(sd_probe *probe, sd_error *err) {
  SD_AUTO_SESSION session = SD_SESSION_CLOSED;
  SD_TRY(sd_probe_greet(probe, &session, err));
  sd_probe_fault(probe, "a client asked for an unknown version of the protocol");
  sd_status status = sd_session_init(&session, "0.0.0", err);
  if (status == SD_OK)
    sd_probe_warn(probe, "protocol-error", "the server accepted version 0.0.0 of the protocol");
  return sd_refusal_allowed(status);
}

sd_status sd_check_wrong_greeting(sd_probe *probe, sd_error *err) {
  SD_AUTO_BUFFER tracker_magic = {0};
  mrt_tracker_magic_encode(&tracker_magic);
  SD_TRY(send_and_leave(probe, sd_buffer_bytes(&tracker_magic), err));
  sd_probe_fault(probe, "a client took the server for a tracker");
  SD_TRY(sd_probe_recover(probe, err));

  SD_AUTO_BUFFER greeting = greeting_for("not-the-key-of-this-server");
  SD_TRY(send_and_leave(probe, sd_buffer_bytes(&greeting), err));
  sd_probe_fault(probe, "a client gave the wrong key");
  SD_TRY(sd_probe_recover(probe, err));

  return send_wrong_version(probe, err);
}

static sd_status queue_at_tracker(sd_probe *probe, sd_session *first, sd_session *second,
                                  sd_error *err) {
  SD_AUTO_LINK waiter = SD_LINK_CLOSED;
  SD_TRY(sd_probe_request(probe, &waiter, err));
  SD_TRY(sd_probe_measure(probe, first, err));
  SD_TRY(sd_session_finish(first, err));
  mrt_ticket ticket;
  SD_TRY(sd_probe_await_ticket(probe, &waiter, &ticket, err));
  return sd_probe_redeem(probe, &ticket, second, err);
}

static sd_status queue_at_server(sd_probe *probe, sd_session *first, sd_session *second,
                                 sd_error *err) {
  second->link = sd_probe_link(probe);
  sd_status knocked = sd_session_knock(second, &probe->server, probe->settings->key, 0, err);
  SD_TRY(sd_probe_measure(probe, first, err));
  SD_TRY(sd_session_finish(first, err));
  sd_status status = knocked == SD_OK ? sd_probe_redeem(probe, NULL, second, err) : knocked;
  // A server may turn a second client away instead of keeping it waiting.
  return status == SD_CLOSED ? SD_DENIED : status;
}

sd_status sd_check_second_client(sd_probe *probe, sd_error *err) {
  SD_AUTO_SESSION first = SD_SESSION_CLOSED;
  SD_AUTO_SESSION second = SD_SESSION_CLOSED;
  SD_TRY(sd_probe_enter(probe, &first, 0, err));
  sd_probe_fault(probe, "a second client came while the first was served");
  sd_status status = probe->settings->through_tracker
                         ? queue_at_tracker(probe, &first, &second, err)
                         : queue_at_server(probe, &first, &second, err);
  if (status != SD_OK) return status == SD_DENIED ? SD_OK : status;
  SD_TRY(sd_probe_measure(probe, &second, err));
  return sd_session_finish(&second, err);
}

sd_status sd_check_idle_client(sd_probe *probe, sd_error *err) {
  SD_AUTO_SESSION idle = SD_SESSION_CLOSED;
  SD_TRY(sd_probe_enter(probe, &idle, 0, err));
  sd_probe_fault(probe, "a client with no timeout began a session and went idle");
  SD_AUTO_SESSION next = SD_SESSION_CLOSED;
  sd_status status = sd_probe_enter_behind_self(probe, &next, err);
  if (status == SD_OK) return sd_session_finish(&next, err);
  if (status != SD_TIMEOUT) return status;
  sd_probe_warn(probe, "no-recovery", "an idle client keeps the device while another waits for it");
  sd_probe_fault(probe, "an idle client and the one that waited behind it left");
  return SD_OK;
}
