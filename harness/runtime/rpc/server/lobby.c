#include "runtime/rpc/server/lobby.h"

#include <utlist.h>

#include "runtime/rpc/receive.h"

typedef struct mrt_guest {
  struct mrt_guest *prev, *next;
  mrt_connection connection;
  sd_address peer;
  sd_deadline deadline; // for its greeting
  mrt_greeting greeting;
  bool greeted;
  mrt_slot slot;
} mrt_guest;

static void remove_guest(mrt_lobby *lobby, mrt_guest *guest) {
  mrt_connection_close(&guest->connection);
  DL_DELETE(lobby->guests, guest);
  lobby->guest_count--;
  free(guest);
}

void mrt_lobby_close(mrt_lobby *lobby) {
  while (lobby->guests) remove_guest(lobby, lobby->guests);
  mrt_listener_close(&lobby->listener);
}

void mrt_lobby_watch(mrt_lobby *lobby, mrt_watches *watches) {
  lobby->listener.slot = 0;
  if (lobby->guest_count < MRT_LOBBY_GUESTS_MAX) mrt_listener_watch(&lobby->listener, watches);
  for (mrt_guest *guest = lobby->guests; guest; guest = guest->next) {
    guest->slot = mrt_watch(watches, guest->connection.fd, guest->greeted ? POLLRDHUP : POLLIN);
    if (!guest->greeted) mrt_watch_time(watches, guest->deadline);
  }
}

static bool names_key(const mrt_guest *guest, const char *key) {
  return key && guest->greeted && mrt_greeting_names(&guest->greeting, "client", key);
}

static sd_status hear_greeting(const mrt_lobby *lobby, mrt_guest *guest, bool readable,
                               sd_error *err) {
  sd_status status = SD_TIMEOUT;
  if (readable)
    status = mrt_receive_greeting(&guest->connection, MRT_NO_WAIT, &guest->greeting, err);
  guest->greeted = status == SD_OK;
  if (status != SD_TIMEOUT) return status;
  if (!mrt_transport_passed(guest->connection.transport, guest->deadline)) return SD_OK;
  return sd_fail(err, SD_TIMEOUT, "no greeting within %g s", lobby->options->handshake_timeout_s);
}

// A failure says why the guest must go.
static sd_status attend(const mrt_lobby *lobby, mrt_guest *guest, bool has_events, const char *key,
                        sd_error *err) {
  if (guest->greeted && has_events) return sd_fail(err, SD_CLOSED, "it left before its turn");
  if (!guest->greeted) SD_TRY(hear_greeting(lobby, guest, has_events, err));
  if (!guest->greeted || names_key(guest, key)) return SD_OK;
  mrt_refusal_encode(&guest->connection.out, MRT_RPC_KEY_MISMATCH);
  SD_TRY(mrt_connection_flush(&guest->connection, MRT_NO_WAIT, err));
  return sd_fail(err, SD_DENIED, "its key is not the one that the server expects");
}

static void accept_guests(mrt_lobby *lobby, const mrt_watches *watches) {
  const mrt_server_options *options = lobby->options;
  mrt_guest next = {0};
  while (
      lobby->guest_count < MRT_LOBBY_GUESTS_MAX &&
      mrt_listener_accept(&lobby->listener, watches, options->log, &next.connection, &next.peer)) {
    next.deadline = mrt_transport_deadline(options->transport, options->handshake_timeout_s);
    mrt_guest *guest = malloc(sizeof *guest);
    if (!guest) {
      mrt_connection_close(&next.connection);
      return;
    }
    *guest = next;
    DL_APPEND(lobby->guests, guest);
    lobby->guest_count++;
  }
}

void mrt_lobby_step(mrt_lobby *lobby, const mrt_watches *watches, const char *key) {
  mrt_guest *guest = NULL, *later = NULL;
  DL_FOREACH_SAFE(lobby->guests, guest, later) {
    sd_error err;
    if (attend(lobby, guest, mrt_events(watches, guest->slot), key, &err) == SD_OK) continue;
    mrt_log(lobby->options->log, "dropped %s: %s", sd_address_format(&guest->peer).text,
            err.message);
    remove_guest(lobby, guest);
  }
  accept_guests(lobby, watches);
}

bool mrt_lobby_admit(mrt_lobby *lobby, const char *key, mrt_arrival *out) {
  mrt_guest *guest = lobby->guests;
  while (guest && !names_key(guest, key)) guest = guest->next;
  if (!guest) return false;
  out->peer = guest->peer;
  out->timeout_s = mrt_greeting_timeout(&guest->greeting);
  out->fd = mrt_connection_detach(&guest->connection);
  remove_guest(lobby, guest);
  return true;
}
