#include "runtime/rpc/server/registration.h"

#include <inttypes.h>

#include "runtime/defect.h"
#include "runtime/rpc/receive.h"

static const double reply_patience_s = 30;

mrt_registration mrt_registration_make(const mrt_server_options *options, uint16_t port) {
  const mrt_transport *transport = options->transport;
  mrt_registration made = {options,
                           mrt_dialer_make("tracker", options->tracker, transport, options->log),
                           .ticket.address.port = port,
                           .random = (uint64_t)transport->now_ns(transport) ^ (uint64_t)port << 48};
  if (options->advertised_host)
    snprintf(made.ticket.address.host, SD_HOST_MAX + 1, "%s", options->advertised_host);
  mrt_registration_set_available(&made, true);
  return made;
}

void mrt_registration_set_available(mrt_registration *registration, bool available) {
  registration->available = registration->needs_ticket = available;
  registration->ticket.match_key[0] = '\0';
  registration->next_poll = registration->lease_end = SD_NO_DEADLINE;
}

const char *mrt_registration_key(const mrt_registration *registration) {
  return *registration->ticket.match_key ? registration->ticket.match_key : NULL;
}

static sd_deadline after(const mrt_registration *registration, double seconds) {
  return mrt_transport_deadline(registration->options->transport, seconds);
}

static bool has_come(const mrt_registration *registration, sd_deadline moment) {
  return mrt_transport_passed(registration->options->transport, moment);
}

void mrt_registration_watch(mrt_registration *registration, mrt_watches *watches) {
  mrt_dialer_watch(&registration->dialer, watches);
  if (!registration->dialer.connected || registration->awaits != MRT_AWAITS_NOTHING) return;
  mrt_watch_time(watches, registration->needs_ticket ? MRT_NO_WAIT : registration->next_poll);
}

// One request is under way at a time.
static void send_request(mrt_registration *registration, mrt_tracker_code code) {
  mrt_tracker_request request = {code, .ticket = registration->ticket};
  snprintf(request.key, sizeof request.key, "%s%s",
           code == MRT_TRACKER_UPDATE_INFO ? "server:" : "", registration->options->key);
  mrt_tracker_request_encode(&registration->dialer.connection.out, &request);
  registration->awaits =
      code == MRT_TRACKER_PENDING_KEYS ? MRT_AWAITS_KEYS : MRT_AWAITS_ACKNOWLEDGEMENT;
  registration->dialer.deadline = after(registration, reply_patience_s);
}

static void schedule_poll(mrt_registration *registration) {
  if (MRT_DEFECT(TRACKER_LOST_LEASE)) return;
  registration->next_poll = sd_deadline_min(after(registration, registration->options->lease_s / 2),
                                            registration->lease_end);
}

static void offer_ticket(mrt_registration *registration) {
  // The stock tracker withdraws a dead server's tickets only if their keys have this form.
  snprintf(registration->ticket.match_key, sizeof registration->ticket.match_key, "%s:0.%" PRIu64,
           registration->options->key, sd_random_next(&registration->random));
  registration->needs_ticket = false;
  registration->lease_end = SD_NO_DEADLINE;
  send_request(registration, MRT_TRACKER_PUT);
  schedule_poll(registration);
}

static bool lists_key(const json_t *keys, const char *key) {
  for (size_t i = 0; i < json_array_size(keys); i++) {
    const char *listed = json_string_value(json_array_get(keys, i));
    if (listed && strcmp(listed, key) == 0) return true;
  }
  return false;
}

// A key that the tracker no longer lists has been granted, and its client has the lease to come.
static void check_lease(mrt_registration *registration, const json_t *pending_keys) {
  const char *key = mrt_registration_key(registration);
  if (!key) return; // its client came meanwhile
  if (has_come(registration, registration->lease_end)) {
    mrt_log(registration->options->log,
            "a client took the ticket and never came; offering another");
    registration->needs_ticket = true;
  } else if (!lists_key(pending_keys, key) && sd_deadline_is_none(registration->lease_end)) {
    registration->lease_end = after(registration, registration->options->lease_s);
  }
  schedule_poll(registration);
}

static sd_status take_reply(mrt_registration *registration, sd_error *err) {
  mrt_dialer *dialer = &registration->dialer;
  if (registration->awaits == MRT_AWAITS_MAGIC) {
    SD_TRY(mrt_receive_tracker_magic(&dialer->connection, MRT_NO_WAIT, err));
    mrt_log(dialer->log, "registering with the tracker at %s as '%s'",
            sd_address_format(&dialer->address).text, registration->options->key);
    send_request(registration, MRT_TRACKER_UPDATE_INFO);
    return SD_OK;
  }
  json_auto_t *reply = NULL;
  SD_TRY(mrt_receive_tracker_reply(&dialer->connection, MRT_NO_WAIT, &reply, err));
  bool acknowledged = json_is_integer(reply) && json_integer_value(reply) == MRT_TRACKER_SUCCESS;
  if (registration->awaits == MRT_AWAITS_KEYS && json_is_array(reply))
    check_lease(registration, reply);
  else if (registration->awaits != MRT_AWAITS_ACKNOWLEDGEMENT || !acknowledged)
    return sd_fail(err, SD_PROTOCOL, "it sent a reply that fits no request");
  registration->awaits = MRT_AWAITS_NOTHING;
  dialer->failures = 0;
  dialer->deadline = SD_NO_DEADLINE;
  return SD_OK;
}

static sd_status converse(mrt_registration *registration, int events, sd_error *err) {
  mrt_dialer *dialer = &registration->dialer;
  sd_status status = events & ~POLLOUT ? take_reply(registration, err) : SD_OK;
  if (status != SD_OK && status != SD_TIMEOUT) return status;
  if (has_come(registration, dialer->deadline))
    return sd_fail(err, SD_TIMEOUT, "no reply within %g s", reply_patience_s);
  if (registration->awaits == MRT_AWAITS_NOTHING) {
    if (registration->needs_ticket) offer_ticket(registration);
    else if (has_come(registration, registration->next_poll))
      send_request(registration, MRT_TRACKER_PENDING_KEYS);
  }
  status = mrt_connection_flush(&dialer->connection, MRT_NO_WAIT, err);
  return status == SD_TIMEOUT ? SD_OK : status;
}

void mrt_registration_step(mrt_registration *registration, const mrt_watches *watches) {
  mrt_dialer *dialer = &registration->dialer;
  if (!dialer->connected) {
    if (!mrt_dialer_connect(dialer, watches)) return;
    mrt_tracker_magic_encode(&dialer->connection.out);
    registration->awaits = MRT_AWAITS_MAGIC;
    registration->needs_ticket = registration->available;
    dialer->deadline = after(registration, reply_patience_s);
  }
  sd_error err;
  if (converse(registration, mrt_events(watches, dialer->slot), &err) != SD_OK)
    mrt_dialer_fail(dialer, &err);
}
