#include "runtime/rpc/server/lobby.h"

#include <utlist.h>

#include "base/eviction.h"
#include "runtime/rpc/receive.h"

// With the silent ones. Every step polls them all.
enum { CONNECTIONS_MAX = 1024 };

typedef struct mrt_guest {
  struct mrt_guest *prev, *next;
  mrt_connection connection;
  sd_address peer;
  sd_deadline deadline; // for its greeting
  sd_deadline evictable;
  mrt_greeting greeting;
  bool greeted;
  mrt_slot slot;
} mrt_guest;

static void remove_guest(mrt_lobby *lobby, mrt_guest *guest) {
  mrt_connection_close(&guest->connection);
  DL_DELETE(lobby->guests, guest);
  if (--lobby->guest_count == 0) lobby->capacity = 0;
  free(guest);
}

void mrt_lobby_close(mrt_lobby *lobby) {
  while (lobby->guests) remove_guest(lobby, lobby->guests);
  mrt_listener_close(&lobby->listener);
}

static bool is_full(const mrt_lobby *lobby) {
  return lobby->guest_count >= (lobby->capacity ? lobby->capacity : CONNECTIONS_MAX);
}

static bool queue_is_full(const mrt_lobby *lobby) {
  size_t greeted = 0;
  for (const mrt_guest *guest = lobby->guests; guest; guest = guest->next)
    greeted += guest->greeted;
  return greeted >= MRT_LOBBY_GUESTS_MAX;
}

static mrt_guest *oldest_silent(const mrt_lobby *lobby) {
  mrt_guest *guest = lobby->guests;
  while (guest && guest->greeted) guest = guest->next;
  return guest;
}

// When another connection can be taken.
static sd_deadline next_vacancy(const mrt_lobby *lobby) {
  if (queue_is_full(lobby)) return SD_NO_DEADLINE;
  if (!is_full(lobby)) return MRT_NO_WAIT;
  const mrt_guest *silent = oldest_silent(lobby);
  return silent ? silent->evictable : SD_NO_DEADLINE;
}

void mrt_lobby_watch(mrt_lobby *lobby, mrt_watches *watches) {
  lobby->listener.slot = 0;
  sd_deadline vacancy = next_vacancy(lobby);
  if (mrt_transport_passed(lobby->options->transport, vacancy))
    mrt_listener_watch(&lobby->listener, watches);
  else mrt_watch_time(watches, vacancy);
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
  const mrt_transport *transport = options->transport;
  mrt_guest next = {0};
  while (!is_full(lobby) && mrt_listener_accept(&lobby->listener, watches, options->log,
                                                &next.connection, &next.peer)) {
    next.deadline = mrt_transport_deadline(transport, options->handshake_timeout_s);
    next.evictable = sd_eviction_deadline(transport->now_ns(transport),
                                          transport == &mrt_sockets ? next.connection.fd : -1);
    mrt_guest *guest = malloc(sizeof *guest);
    if (!guest) {
      mrt_connection_close(&next.connection);
      return;
    }
    *guest = next;
    DL_APPEND(lobby->guests, guest);
    lobby->guest_count++;
    if (sd_descriptors_run_low(guest->connection.fd)) lobby->capacity = lobby->guest_count;
  }
}

static void drop_guest(mrt_lobby *lobby, mrt_guest *guest, const char *reason) {
  mrt_log(lobby->options->log, "dropped %s: %s", sd_address_format(&guest->peer).text, reason);
  remove_guest(lobby, guest);
}

static void make_room(mrt_lobby *lobby, const mrt_watches *watches) {
  if (!is_full(lobby) || !mrt_events(watches, lobby->listener.slot)) return;
  mrt_guest *silent = oldest_silent(lobby);
  if (silent && mrt_transport_passed(lobby->options->transport, silent->evictable))
    drop_guest(lobby, silent, "it had not greeted, and others were waiting for its place");
}

void mrt_lobby_step(mrt_lobby *lobby, const mrt_watches *watches, const char *key) {
  mrt_guest *guest = NULL, *later = NULL;
  DL_FOREACH_SAFE(lobby->guests, guest, later) {
    sd_error err;
    if (attend(lobby, guest, mrt_events(watches, guest->slot), key, &err) != SD_OK)
      drop_guest(lobby, guest, err.message);
  }
  make_room(lobby, watches);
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
