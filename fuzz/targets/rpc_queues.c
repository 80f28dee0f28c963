// Links: mrt
// Sources: fuzz/targets/common/values.c
// Who gets a device next, and when: priorities, leases and time limits, on the virtual clock.
#include <stdio.h>

#include "fuzz/targets/common/values.h"
#include "runtime/rpc/client/session.h"
#include "runtime/rpc/client/tracker_client.h"
#include "runtime/rpc/receive.h"
#include "runtime/rpc/sim/world.h"

#define KEY "board"
enum { WAITERS_MAX = 4, TICKET_ATTEMPTS = 5, LEASE_S = 2, IDLE_S = 8 };
enum { SERVER_PATIENCE_S = 4, TRACKER_PATIENCE_S = 10, PORT = 9090 };
static const double margin_s = 0.2;

typedef struct site {
  mrt_world *world;
  const mrt_transport *transport;
  mrt_machine *tracker, *server;
} site;

static sd_deadline in(const site *s, double seconds) {
  return mrt_transport_deadline(s->transport, seconds);
}

static sd_status request(const site *s, double timeout_s, mrt_session **out, sd_error *err) {
  mrt_session_options options = {KEY, timeout_s, .transport = s->transport};
  return mrt_session_request(&s->tracker->address, &options, SD_NO_DEADLINE, out, err);
}

static mrt_session *take_device(const site *s, double timeout_s) {
  mrt_session *session = NULL;
  sd_error err;
  SD_FUZZ_REQUIRE_OK(request(s, timeout_s, &session, &err), &err);
  return session;
}

static void call_tracker(const site *s, mrt_connection *out) {
  sd_error err;
  SD_FUZZ_REQUIRE_OK(
      mrt_tracker_connect(out, s->transport, &s->tracker->address, SD_NO_DEADLINE, &err), &err);
}

// No waiter uses its ticket, so each one's turn comes a lease after the last.
static void queue_up(void *state, sd_fuzz_input *input) {
  const site *s = state;
  size_t count = 1 + sd_fuzz_below(input, WAITERS_MAX);
  mrt_session *holder = take_device(s, 0);
  mrt_connection waiters[WAITERS_MAX];
  double priorities[WAITERS_MAX];
  sd_error err;
  for (size_t i = 0; i < count; i++) {
    priorities[i] = (double)sd_fuzz_below(input, 4) / 2;
    SD_FUZZ_STEP("waiter %zu asks for the device, with priority %g", i, priorities[i]);
    call_tracker(s, &waiters[i]);
    SD_FUZZ_REQUIRE_OK(mrt_tracker_ask(&waiters[i], KEY, priorities[i], SD_NO_DEADLINE, &err),
                       &err);
    mrt_world_run(s->world, 0);
  }
  mrt_release(holder);
  for (size_t turn = 0; turn < count; turn++) {
    size_t next = 0;
    for (size_t i = 0; i < count; i++)
      if (priorities[i] > priorities[next]) next = i;
    priorities[next] = -1;
    mrt_ticket ticket;
    if (turn > 0)
      REQUIRE_STATUS(mrt_tracker_await(&waiters[next], in(s, LEASE_S - margin_s), &ticket, &err),
                     SD_TIMEOUT, &err);
    SD_FUZZ_REQUIRE_OK(mrt_tracker_await(&waiters[next], in(s, LEASE_S - margin_s), &ticket, &err),
                       &err);
    mrt_connection_close(&waiters[next]);
  }
}

static void offer_stale_tickets(void *state, sd_fuzz_input *input) {
  const site *s = state;
  size_t count = sd_fuzz_below(input, TICKET_ATTEMPTS + 1);
  bool is_listening = sd_fuzz_flag(input);
  SD_FUZZ_STEP("offer %zu tickets %s", count, is_listening ? "with a wrong key" : "to a dead port");
  mrt_session *session = take_device(s, 0);
  SD_CLEANUP(mrt_connection_close) mrt_connection ghost = {.fd = -1};
  call_tracker(s, &ghost);
  mrt_tracker_request offer = {MRT_TRACKER_PUT, KEY, {s->server->address, KEY ":stale"}};
  if (!is_listening) offer.ticket.address.port = 1;
  sd_error err;
  for (size_t i = 0; i < count; i++) {
    json_auto_t *reply = NULL;
    mrt_tracker_request_encode(&ghost.out, &offer);
    SD_FUZZ_REQUIRE_OK(mrt_connection_flush(&ghost, SD_NO_DEADLINE, &err), &err);
    SD_FUZZ_REQUIRE_OK(mrt_receive_tracker_reply(&ghost, SD_NO_DEADLINE, &reply, &err), &err);
  }
  mrt_release(SD_MOVE(session));
  sd_status refusal = is_listening ? SD_DENIED : SD_SYSTEM;
  REQUIRE_STATUS(request(s, 0, &session, &err), count < TICKET_ATTEMPTS ? SD_OK : refusal, &err);
  mrt_release(session);
}

static void stay_too_long(void *state, sd_fuzz_input *input) {
  const site *s = state;
  double timeout_s = (double)sd_fuzz_below(input, 4) * 1.5;
  SD_FUZZ_STEP("outstay a session of %g s (0: until it is idle)", timeout_s);
  double limit_s = timeout_s > 0 ? timeout_s : IDLE_S;
  MRT_AUTO mrt_session *session = take_device(s, timeout_s);
  const mrt_value nothing = {0};
  sd_error err;
  mrt_world_run(s->world, limit_s - margin_s);
  SD_FUZZ_REQUIRE_OK(mrt_session_call(session, "echo", &nothing, 1, SD_NO_DEADLINE, NULL, &err),
                     &err);
  mrt_world_run(s->world, timeout_s > 0 ? 2 * margin_s : IDLE_S + margin_s);
  char cause[32] = "idle";
  if (timeout_s > 0) snprintf(cause, sizeof cause, "Your %.1fs session", timeout_s);
  for (int call = 0; call < 2; call++) {
    REQUIRE_STATUS(mrt_session_call(session, "echo", &nothing, 1, SD_NO_DEADLINE, NULL, &err),
                   timeout_s > 0 ? SD_TIMEOUT : SD_CLOSED, &err);
    SD_FUZZ_REQUIRE(strstr(err.message, cause), "wrong-result",
                    "the end of a session is explained as \"%s\"", err.message);
  }
}

static void say_nothing(void *state, sd_fuzz_input *input) {
  const site *s = state;
  bool to_tracker = sd_fuzz_flag(input);
  SD_FUZZ_STEP("connect to the %s, and say nothing", to_tracker ? "tracker" : "server");
  const sd_address *address = &(to_tracker ? s->tracker : s->server)->address;
  double patience_s = to_tracker ? TRACKER_PATIENCE_S : SERVER_PATIENCE_S;
  SD_CLEANUP(mrt_connection_close) mrt_connection silent = {.fd = -1};
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_connection_open(&silent, s->transport, address, SD_NO_DEADLINE, &err),
                     &err);
  REQUIRE_STATUS(mrt_connection_fill(&silent, 1, in(s, patience_s - margin_s), &err), SD_TIMEOUT,
                 &err);
  REQUIRE_STATUS(mrt_connection_fill(&silent, 1, in(s, 2 * margin_s), &err), SD_CLOSED, &err);
}

static void ask_for_taken_port(void *state, sd_fuzz_input *input) {
  const site *s = state;
  int ports = 1 + sd_fuzz_flag(input);
  SD_FUZZ_STEP("start a second server, which may try %d ports", ports);
  mrt_server_options options = {SD_LOOPBACK(PORT), PORT + ports};
  mrt_machine *second = NULL;
  sd_error err;
  REQUIRE_STATUS(mrt_world_add_server(s->world, options, &second, &err),
                 ports == 2 ? SD_OK : SD_SYSTEM, &err);
  if (second) mrt_world_remove(s->world, second);
}

static void set_up(void) { register_code("echo", echo); }

static void run(sd_fuzz_input *input) {
  static const sd_fuzz_operation operations[] = {queue_up, offer_stale_tickets, stay_too_long,
                                                 say_nothing, ask_for_taken_port};
  static const sd_fuzz_program program = {operations, SD_COUNT(operations), .steps_max = 4};
  site s = {mrt_world_new()};
  s.transport = mrt_world_transport(s.world);
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_world_add_tracker(s.world, 0, &s.tracker, &err), &err);
  mrt_server_options options = {SD_LOOPBACK(PORT), .key = KEY, .tracker = &s.tracker->address,
                                .idle_timeout_s = IDLE_S};
  SD_FUZZ_REQUIRE_OK(mrt_world_add_server(s.world, options, &s.server, &err), &err);
  sd_fuzz_run_program(&program, &s, input);
  mrt_world_free(s.world);
}

SD_FUZZ_TARGET(.summary = "the order and the times in which clients get a device, and lose it",
               .is_sequence = true, .input_bytes_max = 16, .set_up = set_up, .run = run);
