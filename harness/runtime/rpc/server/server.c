#include "runtime/rpc/server/server.h"

#include <math.h>

#include "runtime/defect.h"
#include "runtime/kernel/builtins.h"
#include "runtime/object/registry.h"
#include "runtime/rpc/limits.h"
#include "runtime/rpc/receive.h"
#include "runtime/rpc/server/lobby.h"
#include "runtime/rpc/server/registration.h"
#include "runtime/rpc/server/spawner.h"
#include "runtime/wire/packet.h"

// A session normally ends by itself. One that is stuck in a kernel is killed this long after its
// time is up, or after its client has gone.
static const double expiry_grace_s = 0.1, departure_grace_s = 1;

typedef struct session {
  mrt_arrival client; // its `fd` is -1 while there is no session
  sd_deadline deadline, kill_at;
  bool client_left;
  mrt_slot slot;
} session;

typedef struct server {
  mrt_machine machine;
  mrt_server_options options;
  mrt_lobby lobby;               // unless it dials a proxy
  mrt_dialer proxy;              // if it does
  mrt_registration registration; // if it has a tracker
  mrt_spawner *spawner;
  bool accepting;
  session session;
  uint64_t random;
} server;

static bool in_session(const server *s) { return s->session.client.fd >= 0; }

static void set_accepting(server *s, bool accepting) {
  s->accepting = accepting;
  if (s->options.tracker) mrt_registration_set_available(&s->registration, accepting);
}

static const char *expected_key(const server *s) {
  return s->options.tracker ? mrt_registration_key(&s->registration) : s->options.key;
}

// Tells the client why, unless that would put a packet inside another. Nothing else writes by now.
static void hang_up(server *s, const char *reason) {
  mrt_connection client = {s->options.transport, sd_move_fd(&s->session.client.fd)};
  sd_error ignored;
  if (reason && s->spawner->state->between_replies) {
    bool legacy = s->spawner->state->dialect == MRT_DIALECT_LEGACY;
    mrt_exception_encode(&client.out, legacy ? MRT_DIALECT_LEGACY : MRT_DIALECT_CURRENT, reason);
    (void)!mrt_connection_flush(&client, MRT_NO_WAIT, &ignored);
  }
  mrt_connection_close(&client);
}

static void end_session(server *s, sd_status status, sd_error *err) {
  double timeout_s = s->session.client.timeout_s;
  if (status != SD_OK && mrt_transport_passed(s->options.transport, s->session.deadline))
    status = sd_fail(err, SD_TIMEOUT,
                     MRT_RPC_TIMEOUT_PREFIX "Your %.*fs session has expired, try to increase the "
                                            "\"session_timeout\" value.",
                     fmod(timeout_s * 10, 1) == 0 ? 1 : 3, timeout_s);
  hang_up(s, status == SD_OK ? NULL : err->message);
  mrt_log(s->options.log, "finished with %s%s%s", sd_address_format(&s->session.client.peer).text,
          status == SD_OK ? "" : ": ", status == SD_OK ? "" : err->message);
  if (MRT_DEFECT(SERVER_DEAD_AFTER_CRASH) && status != SD_OK && status != SD_TIMEOUT) return;
  set_accepting(s, true);
}

static void start_session(server *s, const mrt_arrival *client) {
  const mrt_transport *transport = s->options.transport;
  s->session = (session){*client, mrt_transport_deadline(transport, client->timeout_s),
                         mrt_transport_deadline(transport, client->timeout_s + expiry_grace_s)};
  set_accepting(s, false);
  mrt_session_terms terms = {s->session.deadline, sd_random_next(&s->random),
                             .answer_greeting = !s->options.through_proxy};
  s->spawner->state->between_replies = !terms.answer_greeting;
  s->spawner->state->dialect = s->options.dialect;
  mrt_log(s->options.log, "serving %s", sd_address_format(&client->peer).text);
  sd_error err;
  sd_status status = s->spawner->start(s->spawner, client->fd, &terms, &err);
  if (status != SD_OK) end_session(s, status, &err);
}

static void step_session(server *s, const mrt_watches *watches) {
  session *current = &s->session;
  if (mrt_events(watches, current->slot)) {
    current->client_left = true;
    current->kill_at = sd_deadline_min(
        current->kill_at, mrt_transport_deadline(s->options.transport, departure_grace_s));
  }
  sd_error err;
  sd_status status = s->spawner->step(s->spawner, watches, &err);
  if (status == SD_NEED_MORE && mrt_transport_passed(s->options.transport, current->kill_at)) {
    s->spawner->kill(s->spawner);
    status = sd_fail(&err, SD_TIMEOUT, "the client left, and its work was stopped");
  }
  if (status != SD_NEED_MORE) end_session(s, status, &err);
}

// The proxy answers the server's greeting when a client comes, with that client's key.
static sd_status greet_proxy(server *s, const mrt_watches *watches, mrt_arrival *out,
                             sd_error *err) {
  mrt_connection *connection = &s->proxy.connection;
  if (!s->proxy.connected) {
    if (!mrt_dialer_connect(&s->proxy, watches)) return SD_TIMEOUT;
    mrt_greeting_encode(&connection->out, "server", s->options.key, 0);
  }
  mrt_greeting answer;
  SD_TRY(mrt_connection_flush(connection, MRT_NO_WAIT, err));
  SD_TRY(mrt_receive_greeting(connection, MRT_NO_WAIT, &answer, err));
  if (answer.status != MRT_RPC_MAGIC)
    return sd_fail(err, SD_DENIED, "it refused the key '%s'", s->options.key);
  out->peer = s->proxy.address;
  out->timeout_s = mrt_greeting_timeout(&answer);
  out->fd = mrt_dialer_detach(&s->proxy);
  return SD_OK;
}

static bool next_client(server *s, const mrt_watches *watches, mrt_arrival *out) {
  if (!s->options.through_proxy) return mrt_lobby_admit(&s->lobby, expected_key(s), out);
  sd_error err;
  sd_status status = greet_proxy(s, watches, out, &err);
  if (status != SD_OK && status != SD_TIMEOUT) mrt_dialer_fail(&s->proxy, &err);
  return status == SD_OK;
}

// While a session runs or the server accepts, its other connections are attended to.
static bool is_running(const server *s) { return s->accepting || in_session(s); }

static void watch(mrt_machine *machine, mrt_watches *watches) {
  server *s = (server *)machine;
  if (!is_running(s)) return;
  if (!s->options.through_proxy) mrt_lobby_watch(&s->lobby, watches);
  else if (s->accepting) mrt_dialer_watch(&s->proxy, watches);
  if (s->options.tracker) mrt_registration_watch(&s->registration, watches);
  if (!in_session(s)) return;
  s->spawner->watch(s->spawner, watches);
  s->session.slot =
      s->session.client_left ? 0 : mrt_watch(watches, s->session.client.fd, POLLRDHUP);
  mrt_watch_time(watches, s->session.kill_at);
}

static void step(mrt_machine *machine, const mrt_watches *watches) {
  server *s = (server *)machine;
  if (in_session(s)) step_session(s, watches);
  if (!is_running(s)) return;
  if (!s->options.through_proxy) mrt_lobby_step(&s->lobby, watches, expected_key(s));
  for (mrt_arrival client; s->accepting && next_client(s, watches, &client);)
    start_session(s, &client);
  if (s->options.tracker) mrt_registration_step(&s->registration, watches);
}

static void destroy(mrt_machine *machine) {
  server *s = (server *)machine;
  mrt_connection_close(&s->registration.dialer.connection);
  mrt_connection_close(&s->proxy.connection);
  mrt_lobby_close(&s->lobby);
  if (in_session(s)) {
    s->spawner->kill(s->spawner);
    hang_up(s, "the server is stopping");
  }
  if (s->spawner) s->spawner->destroy(s->spawner);
  free(s);
}

bool mrt_server_kill_session(mrt_machine *machine) {
  server *s = (server *)machine;
  if (in_session(s)) s->spawner->kill(s->spawner);
  return in_session(s);
}

static mrt_server_options with_defaults(mrt_server_options options) {
  options.transport = mrt_transport_or_sockets(options.transport);
  if (!options.key) options.key = "";
  if (options.handshake_timeout_s == 0) options.handshake_timeout_s = 4;
  if (options.idle_timeout_s == 0) options.idle_timeout_s = INFINITY;
  if (options.lease_s == 0) options.lease_s = 2;
  if (options.tensor_max == 0) options.tensor_max = MRT_TENSOR_MAX_DEFAULT;
  return options;
}

static sd_status check_options(const mrt_server_options *options, sd_error *err) {
  size_t size = 0;
  while (options->key[size] > ' ' && options->key[size] <= '~') size++;
  if (options->key[size] || size > MRT_DEVICE_KEY_MAX)
    return sd_fail(err, SD_INVALID,
                   "the key cannot be sent in a greeting\n"
                   "  Use at most %d printable ASCII characters, with no spaces",
                   MRT_DEVICE_KEY_MAX);
  if (options->tracker && size == 0)
    return sd_fail(err, SD_INVALID,
                   "a tracker lists a server under its key, and there is none\n  Add --key KEY");
  if (options->tracker && options->through_proxy)
    return sd_fail(err, SD_INVALID,
                   "behind a proxy, it is the proxy that registers with the tracker\n"
                   "  Leave out --tracker");
  sd_address advertised;
  if (options->advertised_host &&
      sd_address_make(options->advertised_host, 0, &advertised, err) != SD_OK)
    return sd_wrap(err, "--custom-addr");
  return SD_OK;
}

static sd_status set_up(server *s, sd_error *err) {
  const mrt_server_options *options = &s->options;
  SD_TRY(check_options(options, err));
  MRT_AUTO mrt_function *evaluator = mrt_registry_find("runtime.RPCTimeEvaluator");
  if (!evaluator) SD_TRY(mrt_register_builtins(err));
  s->spawner = options->serving == MRT_SERVE_INLINE ? mrt_inline_spawner_new(options)
                                                    : mrt_process_spawner_new(options);
  if (!s->spawner) return sd_fail(err, SD_NO_MEMORY, "out of memory for a server");
  s->lobby.options = options;
  sd_address *address = &s->machine.address;
  if (options->through_proxy)
    s->proxy = mrt_dialer_make("proxy", address, options->transport, options->log);
  else
    SD_TRY(
        mrt_listener_open(&s->lobby.listener, options->transport, address, options->port_end, err));
  if (options->tracker) s->registration = mrt_registration_make(options, address->port);
  return SD_OK;
}

sd_status mrt_server_open(const mrt_server_options *options, mrt_machine **out, sd_error *err) {
  *out = NULL;
  server *s = calloc(1, sizeof *s);
  if (!s) return sd_fail(err, SD_NO_MEMORY, "out of memory for a server");
  s->machine = (mrt_machine){watch, step, destroy, options->address};
  s->options = with_defaults(*options);
  s->accepting = true;
  s->session.client.fd = -1;
  s->random = (uint64_t)sd_now_ns() ^ (uint64_t)getpid() << 40;
  SD_AUTO(mrt_machine) *machine = &s->machine;
  SD_TRY(set_up(s, err));
  *out = SD_MOVE(machine);
  return SD_OK;
}
