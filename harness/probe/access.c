#include "probe/access.h"

#include <math.h>

#include "probe/diagnosis.h"
#include "probe/guard.h"
#include "probe/verdict.h"
#include "process/holders.h"
#include "process/sockets.h"

// A short --recovery must not turn one slow reply of a loaded server into a finding.
static const double REPLY_PATIENCE_MIN_S = 10;
// Most servers never evict an idle client, and that is only a warning, so the wait for it is short.
static const double EVICTION_S = 2;

// One wait to be served.
typedef struct turn {
  sd_probe *probe;
  int64_t start_ns;
  sd_deadline deadline;
  sd_deadline end_of_queueing;
  bool is_behind_self;
  bool is_at_server; // and not at the tracker, which may yet act by itself
  sd_server_watch watch;
  sd_strings visited; // the other servers that the tracker offered meanwhile
} turn;

// The other clients of a distant server cannot be seen, so any wait there may be a queue.
static bool can_see_queue(const sd_probe *probe) {
  return probe->server.port && sd_host_is_plainly_loopback(probe->server.host);
}

static turn begin_turn(sd_probe *probe) {
  double limit_s = probe->now.limit_s, wait_s = fmax(probe->settings->wait_s, limit_s);
  return (turn){probe, sd_now_ns(), sd_deadline_in(can_see_queue(probe) ? limit_s : wait_s),
                sd_deadline_in(wait_s)};
}

static void end_turn(turn *self) {
  sd_strings_free(&self->visited);
  sd_server_watch_free(&self->watch);
}
#define AUTO_TURN SD_CLEANUP(end_turn) turn

static void extend(turn *self) {
  sd_deadline later = sd_deadline_in(self->probe->now.limit_s);
  if (later.ns > self->deadline.ns) self->deadline = later;
  self->probe->now.fault_ns = sd_now_ns();
}

static bool serves_others(uint16_t port) {
  sd_inodes clients = {0};
  sd_port_clients(port, &clients);
  bool found = false;
  SD_EACH(client, &clients) found = found || !sd_socket_is_ours(*client);
  free(clients.items);
  return found;
}

static sd_status check_turn(void *context, sd_error *err) {
  turn *self = context;
  sd_probe *probe = self->probe;
  if (sd_launcher_has_failed(&probe->server_launcher))
    return sd_fail(err, SD_TIMEOUT, "the server is gone");
  if (!self->is_behind_self && can_see_queue(probe) && serves_others(probe->server.port)) {
    if (sd_deadline_passed(self->end_of_queueing))
      return sd_fail(err, SD_LIMIT,
                     "the server was still busy with other clients after %.0f s\n  Try when it is "
                     "free, or raise --wait",
                     sd_seconds_since(self->start_ns));
    extend(self);
    return SD_OK;
  }
  probe->now.server_is_stuck = self->is_at_server && sd_server_is_stuck(probe, &self->watch);
  if (probe->now.server_is_stuck)
    return sd_fail(err, SD_TIMEOUT,
                   "no answer, and none can come: every thread of the server is "
                   "asleep, with no timer and no eye on its port");
  if (!sd_deadline_passed(self->deadline)) return SD_OK;
  return sd_fail(err, SD_TIMEOUT, "no answer");
}

sd_link sd_probe_link(const sd_probe *probe) {
  return (sd_link){.fd = -1, .silence_max_s = fmax(probe->now.limit_s, REPLY_PATIENCE_MIN_S)};
}

sd_status sd_probe_summary(const sd_probe *probe, sd_queue_state *out, sd_error *err) {
  SD_AUTO_LINK link = sd_probe_link(probe);
  SD_TRY(sd_tracker_connect(&link, &probe->settings->address, err));
  return sd_tracker_summary(&link, probe->settings->key, &probe->server, out, err);
}

sd_status sd_probe_request(const sd_probe *probe, sd_link *link, sd_error *err) {
  *link = sd_probe_link(probe);
  SD_TRY(sd_tracker_connect(link, &probe->settings->address, err));
  return sd_tracker_ask(link, MRT_TRACKER_REQUEST, probe->settings->key, err);
}

static sd_status receive_ticket(turn *self, sd_link *link, mrt_ticket *ticket, sd_error *err) {
  SD_AUTO(json_t) *reply = NULL;
  link->wait_policy = (sd_wait_policy){check_turn, self};
  sd_status status = sd_tracker_receive(link, &reply, err);
  link->wait_policy = (sd_wait_policy){0};
  if (status != SD_OK) return sd_wrap(err, "waiting for the tracker to offer the device");
  if (mrt_ticket_read(reply, ticket, err) != SD_OK) return err->status = SD_PROTOCOL;
  if (sd_guard_address(&ticket->address, self->probe->settings->allow_remote, err) == SD_OK)
    return SD_OK;
  return sd_wrap(err, "the tracker offered a server");
}

sd_status sd_probe_await_ticket(sd_probe *probe, sd_link *link, mrt_ticket *ticket, sd_error *err) {
  AUTO_TURN self = begin_turn(probe);
  return receive_ticket(&self, link, ticket, err);
}

// An unused ticket would keep that server out of service until it noticed.
static sd_status use_up(const sd_probe *probe, const mrt_ticket *ticket, sd_error *err) {
  SD_AUTO_SESSION session = {sd_probe_link(probe)};
  SD_TRY(sd_session_knock(&session, &ticket->address, ticket->match_key, 0, err));
  SD_TRY(sd_session_await_welcome(&session, err));
  SD_TRY(sd_session_init(&session, MRT_RPC_VERSION, err));
  return sd_session_finish(&session, err);
}

// The first round of a farm is a queue like any other. Its servers' failures are not this one's.
static void visit_other_server(turn *self, const mrt_ticket *ticket) {
  use_up(self->probe, ticket, &(sd_error){0});
  sd_address_text name = sd_address_format(&ticket->address);
  if (sd_strings_add_once(&self->visited, name.text)) extend(self);
}

static sd_status take_ticket(turn *self, mrt_ticket *ticket, sd_error *err) {
  sd_probe *probe = self->probe;
  const sd_probe_settings *settings = probe->settings;
  ticket->address = probe->server;
  if (!settings->through_tracker) return mrt_key_copy(ticket->match_key, settings->key, err);
  for (;;) {
    SD_AUTO_LINK link = SD_LINK_CLOSED;
    SD_TRY(sd_probe_request(probe, &link, err));
    SD_TRY(receive_ticket(self, &link, ticket, err));
    if (!probe->server.port) probe->server = ticket->address;
    if (sd_address_equals(&ticket->address, &probe->server)) return SD_OK;
    visit_other_server(self, ticket);
    if (check_turn(self, err) != SD_OK)
      return sd_wrap(err, "the tracker offers only other servers");
  }
}

sd_status sd_probe_take_ticket(sd_probe *probe, mrt_ticket *ticket, sd_error *err) {
  AUTO_TURN self = begin_turn(probe);
  return take_ticket(&self, ticket, err);
}

typedef struct entry {
  const mrt_ticket *ticket; // NULL if the session has knocked already
  double timeout_s;
  bool with_init;
} entry;

static sd_status open_session(turn *self, sd_session *session, entry how, sd_error *err) {
  session->link.silence_max_s = sd_probe_link(self->probe).silence_max_s;
  session->link.wait_policy = (sd_wait_policy){check_turn, self};
  self->is_at_server = true;
  sd_status status = SD_OK;
  if (how.ticket)
    status =
        sd_session_knock(session, &how.ticket->address, how.ticket->match_key, how.timeout_s, err);
  if (status == SD_OK) status = sd_session_await_welcome(session, err);
  session->link.wait_policy = (sd_wait_policy){0};
  self->is_at_server = false;
  return status == SD_OK && how.with_init ? sd_session_init(session, MRT_RPC_VERSION, err) : status;
}

sd_status sd_probe_redeem(sd_probe *probe, const mrt_ticket *ticket, sd_session *session,
                          sd_error *err) {
  AUTO_TURN self = begin_turn(probe);
  return open_session(&self, session, (entry){ticket, .with_init = true}, err);
}

// As TVM's client does, it tries again after a refusal: the server may be coming back.
static sd_status enter(turn *self, sd_session *session, entry how, sd_error *err) {
  for (;;) {
    mrt_ticket ticket;
    how.ticket = &ticket;
    sd_status status = take_ticket(self, &ticket, err);
    if (status == SD_OK) status = open_session(self, session, how, err);
    if ((status != SD_CLOSED && status != SD_DENIED) || session->link.died) return status;
    sd_session_abandon(session);
    sd_error cause = *err;
    SD_TRY(sd_pause(SD_POLL_S, err));
    status = check_turn(self, err);
    if (status == SD_TIMEOUT) return sd_fail(err, SD_TIMEOUT, "%s", cause.message);
    SD_TRY(status);
  }
}

sd_status sd_probe_enter(sd_probe *probe, sd_session *session, double timeout_s, sd_error *err) {
  AUTO_TURN self = begin_turn(probe);
  return enter(&self, session, (entry){.timeout_s = timeout_s, .with_init = true}, err);
}

sd_status sd_probe_enter_behind_self(sd_probe *probe, sd_session *session, sd_error *err) {
  AUTO_TURN self = begin_turn(probe);
  double given_s = probe->settings->recovery_s;
  self.deadline = sd_deadline_in(given_s > 0 ? given_s : EVICTION_S);
  self.is_behind_self = true;
  return enter(&self, session, (entry){.with_init = true}, err);
}

sd_status sd_probe_greet(sd_probe *probe, sd_session *session, sd_error *err) {
  AUTO_TURN self = begin_turn(probe);
  return enter(&self, session, (entry){0}, err);
}
