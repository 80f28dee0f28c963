#include "probe/proxy/proxy.h"

#include <inttypes.h>
#include <netdb.h>
#include <sys/socket.h>

#include "base/eviction.h"
#include "probe/proxy/holdings.h"
#include "process/interrupt.h"
#include "process/job.h"

enum { FIXED_ENTRIES = 2, STRIKES_LISTED_MAX = 20 };
static const double IDLE_CHECK_PERIOD_S = 0.1;
// Less than this is the gap between two requests of a busy client.
static const double WAIT_MIN_S = 0.05;
// For the last bytes and closes of a command that has exited.
static const double DRAIN_S = 1;
// After an accept that failed, as for want of descriptors.
static const double ACCEPT_PAUSE_S = 0.1;

typedef struct proxy {
  const sd_proxy_settings *settings;
  sd_report *report;
  SD_LIST(sd_route *) routes; // the first is the one that was asked for
  SD_LIST(sd_proxy_relay *) relays;
  SD_LIST(struct pollfd) entries;
  sd_proxy_faults faults;
  sd_trace trace;
  sd_job *job;
  sd_proxy_relay *pumped; // the relay whose ticket is being redirected
  sd_holder_cache clients;
  sd_deadline next_accept;
  size_t capacity; // the relays that there are descriptors for; 0 until those have run low
  uint64_t connection_count, session_count, foreign_count, unreachable_count, strike_count;
} proxy;

static void free_proxy(proxy *self) {
  sd_job_free(self->job);
  SD_EACH(relay, &self->relays) sd_proxy_relay_free(*relay);
  SD_EACH(route, &self->routes) {
    sd_close(&(*route)->listener);
    free(*route);
  }
  free(self->relays.items);
  free(self->routes.items);
  free(self->entries.items);
  free(self->faults.items);
  if (self->trace.file) fclose(self->trace.file);
}

static sd_status open_route(proxy *self, sd_route route, sd_route **out, sd_error *err) {
  SD_TRY(sd_listen(&route.address, &route.listener, err));
  *out = *SD_PUSH(&self->routes) = sd_alloc(1, sizeof route);
  **out = route;
  return SD_OK;
}

// The proxy may listen on every interface; the client can reach it on the one that it used.
static void name_own_end(int fd, sd_address *out) {
  struct sockaddr_storage own;
  socklen_t size = sizeof own;
  if (getsockname(fd, (struct sockaddr *)&own, &size) == 0)
    getnameinfo((struct sockaddr *)&own, size, out->host, sizeof out->host, NULL, 0,
                NI_NUMERICHOST);
}

static bool redirect(void *context, const char *key, sd_address *address) {
  proxy *self = context;
  sd_route *found = NULL;
  SD_EACH(route, &self->routes)
    if (!(*route)->to_tracker && sd_address_equals(&(*route)->target, address)) found = *route;
  sd_route wanted = {.address = self->settings->listen, .target = *address};
  wanted.address.port = 0;
  sd_error err;
  if (!found && open_route(self, wanted, &found, &err) != SD_OK) {
    sd_error_prefix(&err, "a session bypassed the proxy");
    sd_strings_add_once(&self->report->unseen, err.message);
    return false;
  }
  snprintf(found->key, sizeof found->key, "%s", key);
  *address = found->address;
  name_own_end(self->pumped->fds[SD_CLIENT], address);
  return true;
}

static void find_client(proxy *self, sd_proxy_relay *relay) {
  SD_AUTO_PIDS likely = {0};
  if (self->job) sd_job_members(self->job, &likely);
  sd_find_client(relay, &likely, &self->clients);
}

static bool is_full(const proxy *self) {
  return self->capacity && self->relays.count >= self->capacity;
}

// Only while it is full.
static sd_proxy_relay *next_to_evict(const proxy *self) {
  sd_proxy_relay *first = self->relays.items[0];
  SD_EACH(relay, &self->relays)
    if (sd_proxy_relay_evictable(*relay).ns < sd_proxy_relay_evictable(first).ns) first = *relay;
  return first;
}

// When another connection can be taken.
static sd_deadline next_vacancy(const proxy *self) {
  return is_full(self) ? sd_proxy_relay_evictable(next_to_evict(self)) : self->next_accept;
}

static void make_room(proxy *self) {
  if (!sd_deadline_passed(next_vacancy(self))) return;
  sd_proxy_relay_evict(next_to_evict(self));
  sd_strings_add_once(&self->report->notes,
                      "descriptors ran low, so silent connections were closed to make room\n"
                      "  Raise the limit with ulimit -n");
}

static void accept_client(proxy *self, const sd_route *route) {
  int fd = -1;
  sd_address client;
  sd_error err;
  sd_status status = sd_accept(route->listener, sd_deadline_in(0), &fd, &client, &err);
  if (status != SD_OK && status != SD_TIMEOUT) {
    sd_strings_add_once(&self->report->notes, err.message);
    self->next_accept = sd_deadline_in(ACCEPT_PAUSE_S);
  }
  if (status != SD_OK) return;
  sd_proxy_relay *relay = *SD_PUSH(&self->relays) = sd_alloc(1, sizeof *relay);
  *relay = (sd_proxy_relay){
      ++self->connection_count,    route,           &self->faults, &self->trace, {fd, -1},
      .tracker = {redirect, self}, .client = client};
  sd_trace_comment(&self->trace, relay->number, "%s connects to the %s at %s",
                   sd_address_format(&client).text, route->to_tracker ? "tracker" : "server",
                   sd_address_format(&route->target).text);
  sd_proxy_relay_start(relay);
  if (sd_descriptors_run_low(fd) || sd_descriptors_run_low(relay->fds[SD_SERVER]))
    self->capacity = self->relays.count;
}

// The waiter is remembered, since it may be served before we hear that the holder timed out.
static void look_for_waiter(proxy *self, sd_proxy_relay *holder) {
  SD_EACH(each, &self->relays) {
    sd_proxy_relay *waiter = *each;
    int64_t since_ns =
        waiter->active_ns > holder->active_ns ? waiter->active_ns : holder->active_ns;
    if (!sd_proxy_relay_waits_for(waiter, holder) || sd_seconds_since(since_ns) < WAIT_MIN_S)
      continue;
    if (holder->wanted_since_ns != since_ns) {
      find_client(self, waiter);
      free(holder->waiter);
      holder->waiter = sd_describe_waiter(waiter);
    }
    holder->wanted_since_ns = since_ns;
    holder->wanted_until_ns = sd_now_ns();
    return;
  }
}

static void judge_idleness(proxy *self, sd_proxy_relay *holder) {
  if (holder->finding || holder->is_reported || !sd_proxy_relay_is_idle(holder)) return;
  look_for_waiter(self, holder);
  if (holder->wanted_since_ns < holder->active_ns) return;
  double wanted_s = (double)(holder->wanted_until_ns - holder->wanted_since_ns) / 1e9;
  // A session that times out has kept the device for nothing if it was idle for most of its life.
  bool was_mostly_idle = sd_now_ns() - holder->active_ns > holder->active_ns - holder->session_ns;
  if (wanted_s < self->settings->idle_s && !(holder->rpc.has_expired && was_mostly_idle)) return;
  find_client(self, holder);
  const sd_finding *finding = sd_report_idle_holder(self->report, holder, wanted_s);
  if (finding) self->settings->on_finding(finding);
}

static void note_blind_spots(proxy *self, const sd_rpc_follower *follower) {
  if (follower->unreadable_count > 0)
    sd_strings_add_once(&self->report->unseen,
                        "a session had packets that the proxy passed on but could not "
                        "read, so its ledger may be wrong; --record shows them");
  if (follower->ledger.overflowed)
    sd_strings_add_once(&self->report->unseen, "a session held more resources than a ledger takes");
}

static void judge_end(proxy *self, sd_proxy_relay *relay) {
  if (relay->is_reported) return;
  relay->is_reported = true;
  self->foreign_count += relay->rpc.is_foreign || relay->tracker.is_foreign;
  if (relay->ending == SD_UNREACHABLE) {
    self->unreachable_count++;
    SD_AUTO_FREE char *note =
        sd_format("cannot reach %s: %s", sd_address_format(&relay->route->target).text,
                  relay->error.os_error ? strerror(relay->error.os_error) : relay->error.message);
    sd_strings_add_once(&self->report->notes, note);
  }
  if (!relay->rpc.has_session) return;
  self->session_count++;
  note_blind_spots(self, &relay->rpc);
  const sd_finding *finding = sd_report_session_end(self->report, relay);
  if (finding && !self->job && relay->ending != SD_STILL_OPEN) self->settings->on_finding(finding);
}

static void collect_strikes(proxy *self, sd_proxy_relay *relay) {
  SD_EACH(strike, &relay->struck)
    if (++self->strike_count <= STRIKES_LISTED_MAX)
      sd_strings_add(&self->report->notes, "fault: %s", *strike);
  sd_strings_free(&relay->struck);
}

static void judge_and_sweep(proxy *self) {
  SD_EACH(each, &self->relays) {
    sd_proxy_relay *relay = *each;
    collect_strikes(self, relay);
    // While it awaits the answer, since one that leaves with something held has gone when we know.
    if (relay->rpc.sides[SD_CLIENT].is_greeted && !relay->client_was_sought)
      find_client(self, relay);
    if (relay->ending == SD_STILL_OPEN || relay->rpc.has_expired) judge_idleness(self, relay);
    // The client of an expired session may keep its socket for ever.
    if (sd_proxy_relay_is_closed(relay) || relay->rpc.has_expired) judge_end(self, relay);
  }
  size_t kept = 0;
  SD_EACH(relay, &self->relays) {
    if (sd_proxy_relay_is_closed(*relay)) sd_proxy_relay_free(*relay);
    else self->relays.items[kept++] = *relay;
  }
  self->relays.count = kept;
  if (kept == 0) self->capacity = 0;
}

// The entries are the two fixed ones, then the routes, then two for each relay.
static void wait_for_events(proxy *self, sd_deadline deadline) {
  bool accepts = sd_deadline_passed(next_vacancy(self));
  self->entries.count = 0;
  *SD_PUSH(&self->entries) = (struct pollfd){sd_interrupted() ? -1 : sd_interrupt_fd(), POLLIN};
  *SD_PUSH(&self->entries) = (struct pollfd){self->job ? sd_job_fd(self->job) : -1, POLLIN};
  SD_EACH(route, &self->routes)
    *SD_PUSH(&self->entries) = (struct pollfd){accepts ? (*route)->listener : -1, POLLIN};
  SD_EACH(relay, &self->relays) {
    struct pollfd pair[2];
    deadline = sd_deadline_min(deadline, sd_proxy_relay_watch(*relay, pair));
    *SD_PUSH(&self->entries) = pair[SD_CLIENT];
    *SD_PUSH(&self->entries) = pair[SD_SERVER];
  }
  if (!accepts || self->relays.count > 1)
    deadline = sd_deadline_min(deadline, sd_deadline_in(IDLE_CHECK_PERIOD_S));
  sd_trace_flush(&self->trace);
  int64_t now_ns = sd_now_ns(), left_ns = deadline.ns > now_ns ? deadline.ns - now_ns : 0;
  struct timespec left = sd_timespec(left_ns);
  ppoll(self->entries.items, self->entries.count, sd_deadline_is_none(deadline) ? NULL : &left,
        NULL);
}

static void serve_once(proxy *self, sd_deadline deadline) {
  wait_for_events(self, deadline);
  size_t route_count = self->routes.count;
  const struct pollfd *routes = self->entries.items + FIXED_ENTRIES;
  for (size_t i = 0; i < self->relays.count; i++) {
    self->pumped = self->relays.items[i];
    sd_proxy_relay_pump(self->pumped, routes + route_count + 2 * i);
  }
  for (size_t i = 0; i < route_count; i++) {
    if (!routes[i].revents) continue;
    if (is_full(self)) make_room(self);
    else accept_client(self, self->routes.items[i]);
  }
  judge_and_sweep(self);
}

static sd_status start_command(proxy *self, sd_error *err) {
  const sd_address *own = &self->routes.items[0]->address;
  SD_AUTO_STRINGS env = {0};
  sd_strings_add(&env, "SHAKEDOWN_PROXY_HOST=%s", own->host);
  sd_strings_add(&env, "SHAKEDOWN_PROXY_PORT=%d", own->port);
  if (self->settings->to_tracker) {
    sd_strings_add(&env, "TVM_TRACKER_HOST=%s", own->host);
    sd_strings_add(&env, "TVM_TRACKER_PORT=%d", own->port);
  }
  sd_spawn_options options = {self->settings->command, sd_strings_argv(&env)};
  sd_job_settings settings = {.forwards_signals = true, .grace_s = SD_JOB_GRACE_S};
  return sd_job_start_with(&options, settings, &self->job, err);
}

static sd_status start(proxy *self, sd_error *err) {
  const sd_proxy_settings *settings = self->settings;
  for (const char *const *text = settings->faults; text && *text; text++)
    SD_TRY(sd_proxy_fault_parse(*text, SD_PUSH(&self->faults), err));
  if (settings->target.port == 0 || sd_address_equals(&settings->listen, &settings->target))
    return sd_fail(err, SD_INVALID, "the proxy cannot connect to %s\n  Give the real %s's address",
                   sd_address_format(&settings->target).text,
                   settings->to_tracker ? "tracker" : "server");
  sd_interrupt_catch();
  sd_route *route = NULL;
  if (open_route(self, (sd_route){-1, settings->listen, settings->target, settings->to_tracker},
                 &route, err) != SD_OK)
    return sd_fail(err, SD_INVALID, "%s\n  Choose another address; port 0 takes a free one",
                   err->message);
  if (settings->record_path) SD_TRY(sd_trace_open(settings->record_path, &self->trace, err));
  settings->on_listening(&route->address);
  return settings->command ? start_command(self, err) : SD_OK;
}

// What a command leaves running is ended, so that its sessions are judged as ended too.
static void finish_command(proxy *self) {
  if (!sd_job_exited(self->job)) {
    sd_set_text(&self->report->failure, "the command was still running after %g s",
                self->settings->timeout_s);
    return;
  }
  sd_report_set_exit(self->report, sd_job_wait_status(self->job));
  sd_job_end(self->job);
  for (sd_deadline end = sd_deadline_in(DRAIN_S); self->relays.count && !sd_deadline_passed(end);)
    serve_once(self, end);
}

static void note_missed_faults(const proxy *self) {
  SD_EACH(fault, &self->faults) {
    if (fault->struck > 0) continue;
    sd_strings_add(fault->has_seed ? &self->report->notes : &self->report->unseen,
                   "the fault '%s' never struck; --record shows the packets' numbers and names",
                   fault->text);
  }
}

static void summarise(proxy *self) {
  sd_report *report = self->report;
  uint64_t struck = 0;
  SD_EACH(fault, &self->faults) struck += fault->struck;
  sd_holdings_tabulate(report);
  sd_set_text(&report->summary,
              "sessions: %" PRIu64 "; connections: %" PRIu64 "; faults injected: %" PRIu64,
              self->session_count, self->connection_count, struck);
  sd_json_set_integer(report->details, "faults_injected", (int64_t)struck);
  if (self->foreign_count)
    sd_strings_add(&report->notes, "connections in another protocol, passed on untouched: %" PRIu64,
                   self->foreign_count);
  if (self->foreign_count && !self->session_count)
    sd_strings_add(&report->unseen,
                   "no session was seen, and some connections were not those of a TVM RPC %s\n  %s",
                   self->settings->to_tracker ? "tracker" : "server",
                   self->settings->to_tracker ? "A server takes --server"
                                              : "A tracker takes --tracker");
  if (self->connection_count > 0 && self->unreachable_count == self->connection_count)
    sd_strings_add(&report->unseen, "nothing answered at %s\n  Start the %s first",
                   sd_address_format(&self->settings->target).text,
                   self->settings->to_tracker ? "tracker" : "server");
  if (report->failure) return;
  if (self->connection_count == 0)
    sd_strings_add(&report->unseen, "no client connected\n  Point the client at the proxy, %s",
                   sd_address_format(&self->routes.items[0]->address).text);
  else note_missed_faults(self);
}

sd_status sd_proxy_run(const sd_proxy_settings *settings, sd_report *report, sd_error *err) {
  SD_CLEANUP(free_proxy) proxy self = {settings, report};
  SD_TRY(start(&self, err));
  sd_holdings_begin(report);
  sd_deadline end = sd_deadline_in(settings->timeout_s);
  while (!(self.job ? sd_job_exited(self.job) : sd_interrupted()) && !sd_deadline_passed(end))
    serve_once(&self, end);
  if (self.job) finish_command(&self);
  else serve_once(&self, sd_deadline_in(0));
  SD_EACH(relay, &self.relays) judge_end(&self, *relay);
  summarise(&self);
  return sd_trace_close(&self.trace, err);
}
