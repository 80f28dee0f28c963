#include "runtime/rpc/tracker/tracker.h"

#include <utlist.h>

#include "base/eviction.h"
#include "runtime/rpc/listener.h"
#include "runtime/rpc/tracker/queues.h"

static const double magic_patience_s = 10;

typedef struct peer {
  mrt_party party;
  struct peer *prev, *next;
  mrt_connection connection;
  mrt_slot slot;
  sd_deadline magic_deadline;
  sd_deadline evictable; // never, once it has made a request
  bool greeted, leaving;
  sd_address from;
  sd_address serves_at; // these two are what it said of itself
  char name[MRT_KEY_MAX + 1];
} peer;

typedef struct tracker {
  mrt_machine machine;
  FILE *log;
  mrt_listener listener;
  peer *peers;
  size_t peer_count;
  size_t capacity; // the peers that there are descriptors for; 0 until those have run low
  mrt_queues queues;
} tracker;

static bool is_server(const peer *p) { return strncmp(p->name, "server", 6) == 0; }

static void remove_peer(tracker *t, peer *p) {
  mrt_queues_withdraw(&t->queues, &p->party);
  mrt_connection_close(&p->connection);
  DL_DELETE(t->peers, p);
  if (--t->peer_count == 0) t->capacity = 0;
  free(p);
}

// Sent at once; a failure shows again when the peer is next served.
static void grant(mrt_party *party, const mrt_ticket *ticket) {
  mrt_connection *connection = &((peer *)party)->connection;
  mrt_ticket_encode(&connection->out, ticket);
  sd_error ignored;
  (void)!mrt_connection_flush(connection, MRT_NO_WAIT, &ignored);
}

static json_t *summarise(const tracker *t) {
  json_auto_t *servers = json_array();
  for (const peer *p = t->peers; p; p = p->next) {
    if (!is_server(p) || p->leaving) continue;
    json_t *info =
        json_pack("{ss s[si]}", "key", p->name, "addr", p->serves_at.host, p->serves_at.port);
    if (json_array_append_new(servers, info) != 0) return NULL;
  }
  return json_pack("[i{so sO}]", MRT_TRACKER_SUCCESS, "queue_info", mrt_queues_summary(&t->queues),
                   "server_info", servers);
}

static sd_status handle_request(tracker *t, peer *p, mrt_tracker_request *request, sd_error *err) {
  sd_address *address = &request->ticket.address;
  if (!*address->host) memcpy(address->host, p->from.host, sizeof address->host);
  sd_buffer *out = &p->connection.out;
  switch (request->code) {
  case MRT_TRACKER_REQUEST:
    if (p->leaving) return SD_OK;
    return mrt_queues_request(&t->queues, &p->party, request->key, request->priority, err);
  case MRT_TRACKER_SUMMARY: mrt_tracker_message_encode(out, summarise(t)); return SD_OK;
  case MRT_TRACKER_PENDING_KEYS:
    mrt_tracker_message_encode(out, mrt_queues_match_keys(&t->queues, &p->party));
    return SD_OK;
  case MRT_TRACKER_PUT:
    if (!p->leaving)
      SD_TRY(mrt_queues_offer(&t->queues, &p->party, request->key, &request->ticket, err));
    break;
  case MRT_TRACKER_UPDATE_INFO:
    p->serves_at = *address;
    memcpy(p->name, request->key, sizeof p->name);
    if (is_server(p))
      mrt_log(t->log, "%s at %s has come", p->name, sd_address_format(address).text);
    break;
  default: break;
  }
  // No stop key exists: only a signal stops this tracker.
  int answer = request->code == MRT_TRACKER_STOP ? MRT_TRACKER_FAIL : MRT_TRACKER_SUCCESS;
  mrt_tracker_message_encode(out, json_integer(answer));
  return SD_OK;
}

static sd_status take_message(tracker *t, peer *p, sd_error *err) {
  sd_bytes input = mrt_connection_input(&p->connection);
  size_t consumed = 0;
  if (!p->greeted) {
    SD_TRY(mrt_tracker_magic_decode(input, &consumed, err));
    mrt_tracker_magic_encode(&p->connection.out);
    p->greeted = true;
    p->evictable = mrt_transport_deadline(p->connection.transport, SD_EVICTION_GRACE_S);
  } else {
    mrt_tracker_request request;
    SD_TRY(mrt_tracker_request_decode(input, &request, &consumed, err));
    p->evictable = SD_NO_DEADLINE;
    SD_TRY(handle_request(t, p, &request, err));
  }
  mrt_connection_consume(&p->connection, consumed);
  return SD_OK;
}

// Reads once, so that no peer holds up the others, and takes no message while a reply is unsent, so
// that one which does not read cannot fill our memory. SD_TIMEOUT when there is no more to do.
static sd_status serve_peer(tracker *t, peer *p, sd_error *err) {
  for (bool has_read = false;;) {
    SD_TRY(mrt_connection_flush(&p->connection, MRT_NO_WAIT, err));
    sd_status status = take_message(t, p, err);
    if (status == SD_OK) continue;
    if (status != SD_NEED_MORE) return status;
    if (has_read) return SD_TIMEOUT;
    SD_TRY(mrt_connection_fill(&p->connection, SIZE_MAX, MRT_NO_WAIT, err));
    has_read = true;
  }
}

static void step_peer(tracker *t, peer *p, int events) {
  sd_error err;
  sd_status status = events ? serve_peer(t, p, &err) : SD_TIMEOUT;
  if (status == SD_TIMEOUT && p->leaving) status = SD_CLOSED;
  if (status == SD_TIMEOUT && !p->greeted &&
      mrt_transport_passed(p->connection.transport, p->magic_deadline))
    status = sd_fail(&err, SD_PROTOCOL, "it sent nothing within %g s", magic_patience_s);
  if (status == SD_TIMEOUT) return;
  if (status != SD_CLOSED)
    mrt_log(t->log, "dropped %s: %s", sd_address_format(&p->from).text, err.message);
  if (is_server(p))
    mrt_log(t->log, "%s at %s has gone", p->name, sd_address_format(&p->serves_at).text);
  remove_peer(t, p);
}

static bool is_full(const tracker *t) { return t->capacity && t->peer_count >= t->capacity; }

static peer *next_to_evict(const tracker *t) {
  peer *first = t->peers;
  for (peer *p = t->peers; p; p = p->next)
    if (p->evictable.ns < first->evictable.ns) first = p;
  return first;
}

// When another connection can be taken.
static sd_deadline next_vacancy(const tracker *t) {
  const peer *silent = is_full(t) ? next_to_evict(t) : NULL;
  return silent ? silent->evictable : MRT_NO_WAIT;
}

static void make_room(tracker *t) {
  peer *silent = is_full(t) ? next_to_evict(t) : NULL;
  if (!silent || !mrt_transport_passed(t->listener.transport, silent->evictable)) return;
  mrt_log(t->log, "dropped %s: it had made no request, and others were waiting for its place",
          sd_address_format(&silent->from).text);
  remove_peer(t, silent);
}

static void accept_peers(tracker *t, const mrt_watches *watches) {
  const mrt_transport *transport = t->listener.transport;
  mrt_connection connection;
  sd_address from;
  while (!is_full(t) && mrt_listener_accept(&t->listener, watches, t->log, &connection, &from)) {
    peer *p = malloc(sizeof *p);
    if (!p) {
      mrt_connection_close(&connection);
      return;
    }
    *p = (peer){{.grant = grant},
                .connection = connection,
                .magic_deadline = mrt_transport_deadline(transport, magic_patience_s),
                .evictable = sd_eviction_deadline(transport->now_ns(transport),
                                                  transport == &mrt_sockets ? connection.fd : -1),
                .from = from};
    DL_APPEND(t->peers, p);
    t->peer_count++;
    if (!sd_descriptors_run_low(connection.fd)) continue;
    if (!t->capacity)
      mrt_log(t->log, "there are descriptors for only %zu peers; raise the limit with ulimit -n",
              t->peer_count);
    t->capacity = t->peer_count;
  }
}

static void watch(mrt_machine *machine, mrt_watches *watches) {
  tracker *t = (tracker *)machine;
  t->listener.slot = 0;
  sd_deadline vacancy = next_vacancy(t);
  if (mrt_transport_passed(t->listener.transport, vacancy))
    mrt_listener_watch(&t->listener, watches);
  else mrt_watch_time(watches, vacancy);
  for (peer *p = t->peers; p; p = p->next) {
    p->slot = mrt_watch_connection(watches, &p->connection);
    if (!p->greeted) mrt_watch_time(watches, p->magic_deadline);
  }
}

static void step(mrt_machine *machine, const mrt_watches *watches) {
  tracker *t = (tracker *)machine;
  bool turns_away = is_full(t) && mrt_events(watches, t->listener.slot);
  accept_peers(t, watches); // before any is closed, which keeps the descriptors stable
  // Departures first, so that no ticket goes to a client, or comes from a server, that has left.
  for (peer *p = t->peers; p; p = p->next) {
    p->leaving = mrt_events(watches, p->slot) & MRT_HUNG_UP;
    if (p->leaving) mrt_queues_withdraw(&t->queues, &p->party);
  }
  peer *p = NULL, *later = NULL;
  DL_FOREACH_SAFE(t->peers, p, later) { step_peer(t, p, mrt_events(watches, p->slot)); }
  if (turns_away) make_room(t);
}

static void destroy(mrt_machine *machine) {
  tracker *t = (tracker *)machine;
  mrt_listener_close(&t->listener);
  while (t->peers) remove_peer(t, t->peers);
  mrt_queues_free(&t->queues);
  free(t);
}

sd_status mrt_tracker_open(const mrt_tracker_options *options, mrt_machine **out, sd_error *err) {
  *out = NULL;
  SD_AUTO_FREE tracker *t = calloc(1, sizeof *t);
  if (!t) return sd_fail(err, SD_NO_MEMORY, "out of memory for a tracker");
  t->machine =
      (mrt_machine){watch, step, destroy, options->address, .descriptors_are_stable = true};
  t->log = options->log;
  SD_TRY(mrt_listener_open(&t->listener, mrt_transport_or_sockets(options->transport),
                           &t->machine.address, options->port_end, err));
  *out = &SD_MOVE(t)->machine;
  return SD_OK;
}
