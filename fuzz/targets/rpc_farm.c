// Links: mrt
// Sources: fuzz/targets/rpc/*.c
// Well-behaved clients, and the accidents that befall them and their servers.
#include "fuzz/targets/rpc/farm.h"
#include "runtime/rpc/client/tracker_client.h"
#include "runtime/wire/handshake.h"

enum { CLIENTS = 3, TENSORS = 2, LARGE = 17000, TINY_SEND = 13 };

typedef struct client {
  mrt_session *session;
  farm_member server;
  bool exposed; // something has happened that may have ended its session
  size_t size;  // of its tensors
  mrt_tensor *tensors[TENSORS];
  int patterns[TENSORS]; // the model: what each holds, or -1 if that is unknown
  mrt_remote_stream *stream;
  mrt_connection side; // to the tracker, or one that never finishes its greeting
  bool awaits_ticket;
} client;

typedef struct scenario {
  farm farm;
  client clients[CLIENTS];
  client *actor; // whose turn it is, so that most operations need no operand
  bool frozen[FARM_SIZE], cut_pending;
  size_t send_max;
} scenario;

#define STEP(s, format, ...)                                                                       \
  SD_FUZZ_STEP("client %td " format, (s)->actor - (s)->clients, ##__VA_ARGS__)

static sd_deadline soon(const scenario *s) { return farm_in(&s->farm, 1); }

static void release_all(client *c) {
  for (size_t i = 0; i < TENSORS; i++) mrt_release(SD_MOVE(c->tensors[i]));
  mrt_release(SD_MOVE(c->stream));
  mrt_release(SD_MOVE(c->session));
}

// A call may fail only in a session that a fault could have reached, and then the client leaves.
static bool succeeded(scenario *s, sd_status status, const sd_error *err) {
  if (status == SD_OK) return true;
  SD_FUZZ_REQUIRE(s->actor->exposed || s->cut_pending, "protocol-error",
                  "a call failed in an undisturbed session: %s", err->message);
  STEP(s, "fails and leaves: %s", err->message);
  release_all(s->actor);
  return false;
}

static void expose(scenario *s, farm_member server) {
  for (client *c = s->clients; c < s->clients + CLIENTS; c++)
    if (c->server == server) c->exposed = true;
}

// A program pays only for the part of the farm that it uses.
static void involve(scenario *s, farm_member member) {
  if (s->farm.machines[member]) return;
  if (member != FARM_DIRECT) farm_start(&s->farm, FARM_TRACKER);
  farm_start(&s->farm, member == FARM_DIRECT ? FARM_DIRECT : FARM_TRACKED);
}

static void change_actor(void *state, sd_fuzz_input *input) {
  scenario *s = state;
  s->actor = &s->clients[sd_fuzz_below(input, CLIENTS)];
}

static void open_session(void *state, sd_fuzz_input *input) {
  static const size_t sizes[] = {8, 300, 0, LARGE};
  scenario *s = state;
  client *c = s->actor;
  uint8_t bits = sd_fuzz_byte(input);
  if (c->session) return;
  c->server = bits & 1 ? FARM_TRACKED : FARM_DIRECT;
  involve(s, c->server);
  c->size = sizes[bits >> 1 & 3];
  mrt_session_options options = {.timeout_s = bits & 8 ? 2 : 0,
                                 .dialect = bits & 16 ? MRT_DIALECT_LEGACY : MRT_DIALECT_CURRENT,
                                 .key = bits >> 5 == 7 ? "other" : NULL};
  c->exposed = options.timeout_s > 0;
  STEP(s, "connects to %s (%s dialect, timeout %g)", farm_member_name(c->server),
       mrt_dialect_name(options.dialect), options.timeout_s);
  sd_error err;
  if (farm_connect(&s->farm, c->server, options, soon(s), &c->session, &err) != SD_OK) return;
  SD_FUZZ_REQUIRE(!options.key, "protocol-error", "a client with the wrong key was served");
  for (const client *other = s->clients; other < s->clients + CLIENTS; other++)
    SD_FUZZ_REQUIRE(other == c || !other->session || other->server != c->server || other->exposed ||
                        s->cut_pending,
                    "protocol-error", "two clients hold one server");
}

static void leave(void *state, sd_fuzz_input *input) {
  scenario *s = state;
  bool killed = sd_fuzz_flag(input);
  STEP(s, "%s", killed ? "is killed" : "leaves");
  if (killed && s->actor->session) mrt_session_abandon(s->actor->session);
  release_all(s->actor);
  mrt_connection_close(&s->actor->side);
  s->actor->awaits_ticket = false;
}

// Thousands of tiny sends would only make the run slow.
static bool can_move_data(const scenario *s) {
  return s->actor->session && (s->actor->size < LARGE || s->send_max != TINY_SEND);
}

// Tensors are made when they are first needed.
static bool has_tensor(scenario *s, size_t slot) {
  client *c = s->actor;
  if (!can_move_data(s)) return false;
  if (c->tensors[slot]) return true;
  STEP(s, "allocates tensor %zu of %zu bytes", slot, c->size);
  c->patterns[slot] = -1;
  mrt_layout layout = {{kDLUInt, 8, 1}, 1, (int64_t[]){(int64_t)c->size}};
  sd_error err;
  return succeeded(
      s, mrt_session_tensor_new(c->session, MRT_CPU, layout, soon(s), &c->tensors[slot], &err),
      &err);
}

// A pattern is an offset into these bytes.
static uint8_t noise[LARGE + 256];

static void write_tensor(void *state, sd_fuzz_input *input) {
  scenario *s = state;
  client *c = s->actor;
  uint8_t pattern = sd_fuzz_byte(input), slot = pattern % TENSORS;
  if (!has_tensor(s, slot)) return;
  STEP(s, "writes tensor %d", slot);
  c->patterns[slot] = pattern;
  sd_error err;
  succeeded(s, mrt_tensor_write(c->tensors[slot], noise + pattern, c->size, soon(s), &err), &err);
}

static void read_tensor(void *state, sd_fuzz_input *input) {
  static uint8_t received[LARGE];
  scenario *s = state;
  client *c = s->actor;
  size_t slot = sd_fuzz_below(input, TENSORS);
  if (!can_move_data(s) || !c->tensors[slot] || c->patterns[slot] < 0) return;
  STEP(s, "reads tensor %zu", slot);
  sd_error err;
  if (!succeeded(s, mrt_tensor_read(c->tensors[slot], received, c->size, soon(s), &err), &err))
    return;
  SD_FUZZ_REQUIRE(memcmp(received, noise + c->patterns[slot], c->size) == 0, "wrong-result",
                  "a tensor of %zu bytes did not come back as it was sent", c->size);
}

static void copy_or_measure(void *state, sd_fuzz_input *input) {
  scenario *s = state;
  client *c = s->actor;
  size_t choice = sd_fuzz_below(input, 4), from = choice % 2, to = 1 - from;
  if (!has_tensor(s, from) || !has_tensor(s, to)) return;
  STEP(s, "%s tensor %zu to %zu", choice < 2 ? "copies" : "times a kernel that copies", from, to);
  c->patterns[to] = c->patterns[from];
  sd_error err;
  sd_status status =
      choice < 2
          ? mrt_session_copy(c->session, c->tensors[from], c->tensors[to], NULL, soon(s), &err)
          : farm_measure(c->session, c->tensors[from], c->tensors[to], soon(s), &err);
  if (status == SD_OK) status = mrt_session_sync(c->session, MRT_CPU, NULL, soon(s), &err);
  succeeded(s, status, &err);
}

static void use_stream(void *state, sd_fuzz_input *input) {
  scenario *s = state;
  client *c = s->actor;
  bool selects = sd_fuzz_flag(input);
  if (!c->session) return;
  sd_error err;
  if (!c->stream) {
    STEP(s, "creates a stream");
    if (!succeeded(s, mrt_session_stream_new(c->session, MRT_CPU, soon(s), &c->stream, &err), &err))
      return;
  } else if (!selects) {
    STEP(s, "frees its stream");
    mrt_release(SD_MOVE(c->stream));
  }
  if (!selects) return;
  STEP(s, "sets its stream");
  succeeded(s, mrt_session_stream_set(c->session, MRT_CPU, c->stream, soon(s), &err), &err);
}

static void fail_a_job(void *state, sd_fuzz_input *input) {
  scenario *s = state;
  if (!s->actor->session) return;
  STEP(s, "calls a function that fails");
  mrt_value text = mrt_text_value("no luck");
  sd_error err;
  sd_status status =
      mrt_session_call(s->actor->session, "rpc.test.except", &text, 1, soon(s), NULL, &err);
  SD_FUZZ_REQUIRE(status != SD_OK, "wrong-result", "a failure was reported as a success");
  if (strcmp(err.message, text.text) != 0) succeeded(s, status, &err);
}

// The first use joins the tracker's queue, and a later one takes the ticket and goes no further.
static void queue_up(void *state, sd_fuzz_input *input) {
  scenario *s = state;
  client *c = s->actor;
  sd_error err;
  if (c->awaits_ticket) {
    STEP(s, "takes its ticket, if there is one, and does not use it");
    mrt_ticket ticket;
    c->awaits_ticket = mrt_tracker_await(&c->side, soon(s), &ticket, &err) == SD_TIMEOUT;
    return;
  }
  double priority = (double)sd_fuzz_below(input, 3);
  STEP(s, "asks the tracker for a device, with priority %g", priority);
  involve(s, FARM_TRACKER);
  sd_address tracker = farm_address(FARM_TRACKER);
  mrt_connection_close(&c->side);
  c->awaits_ticket =
      mrt_tracker_connect(&c->side, s->farm.transport, &tracker, soon(s), &err) == SD_OK &&
      mrt_tracker_ask(&c->side, FARM_KEY, priority, soon(s), &err) == SD_OK;
}

static void go_silent(void *state, sd_fuzz_input *input) {
  scenario *s = state;
  client *c = s->actor;
  farm_member member = (farm_member)sd_fuzz_below(input, FARM_SIZE);
  size_t size = sd_fuzz_below(input, 24);
  STEP(s, "sends %s up to %zu bytes of a greeting, and no more", farm_member_name(member), size);
  mrt_connection_close(&c->side);
  c->awaits_ticket = false;
  involve(s, member);
  sd_address address = farm_address(member);
  sd_error err;
  if (mrt_connection_open(&c->side, s->farm.transport, &address, soon(s), &err) != SD_OK) return;
  mrt_greeting_encode(&c->side.out, "client", FARM_KEY, 0);
  if (size < c->side.out.size) c->side.out.size = size;
  if (mrt_connection_flush(&c->side, soon(s), &err) != SD_OK) mrt_connection_close(&c->side);
}

static void shorten_sends(void *state, sd_fuzz_input *input) {
  static const size_t limits[] = {0, 256, TINY_SEND};
  scenario *s = state;
  s->send_max = limits[sd_fuzz_below(input, SD_COUNT(limits))];
  SD_FUZZ_STEP("a send accepts at most %zu bytes (0: any number)", s->send_max);
  mrt_world_limit_sends(s->farm.world, s->send_max);
}

static void plan_cut(void *state, sd_fuzz_input *input) {
  scenario *s = state;
  size_t size = sd_fuzz_byte(input);
  SD_FUZZ_STEP("a connection will be reset after %zu more bytes", size);
  s->cut_pending = true;
  mrt_world_cut_after(s->farm.world, size);
}

static void pass_time(void *state, sd_fuzz_input *input) {
  static const double durations_s[] = {0, 0, 0.5, 1, 2, 5, 16, 36};
  scenario *s = state;
  double seconds = durations_s[sd_fuzz_below(input, SD_COUNT(durations_s))];
  SD_FUZZ_STEP("%g s pass", seconds);
  mrt_world_run(s->farm.world, seconds);
}

static void strike(void *state, sd_fuzz_input *input) {
  scenario *s = state;
  size_t choice = sd_fuzz_below(input, 3 * FARM_SIZE);
  farm_member member = (farm_member)(choice % FARM_SIZE);
  if (!s->farm.machines[member]) return;
  expose(s, member);
  if (choice < FARM_SIZE) {
    SD_FUZZ_STEP("%s is killed and started again", farm_member_name(member));
    s->frozen[member] = false;
    farm_start(&s->farm, member);
  } else if (choice < 2 * FARM_SIZE) {
    s->frozen[member] = !s->frozen[member];
    SD_FUZZ_STEP("%s %s", farm_member_name(member), s->frozen[member] ? "is stopped" : "resumes");
    mrt_world_freeze(s->farm.world, s->farm.machines[member], s->frozen[member]);
  } else if (member != FARM_TRACKER) {
    SD_FUZZ_STEP("the session on %s crashes", farm_member_name(member));
    mrt_world_crash_session(s->farm.world, s->farm.machines[member]);
  }
}

static void set_up(void) {
  farm_set_up();
  for (uint64_t i = 0, random = 0; i < sizeof noise; i++)
    noise[i] = (uint8_t)sd_random_next(&random);
}

static void run(sd_fuzz_input *input) {
  static const sd_fuzz_operation operations[] = {
      change_actor,    open_session, leave,      write_tensor, read_tensor,
      copy_or_measure, use_stream,   fail_a_job, queue_up,     go_silent,
      shorten_sends,   plan_cut,     pass_time,  strike};
  static const sd_fuzz_program program = {operations, SD_COUNT(operations), .steps_max = 16};
  scenario s = {farm_new()};
  s.actor = s.clients;
  sd_fuzz_run_program(&program, &s, input);
  SD_FUZZ_STEP("every client leaves");
  for (client *c = s.clients; c < s.clients + CLIENTS; c++) {
    release_all(c);
    mrt_connection_close(&c->side);
  }
  farm_finish(&s.farm);
}

SD_FUZZ_TARGET(.summary = "clients, two servers and a tracker, with cuts, short sends and deaths",
               .is_sequence = true, .input_bytes_max = 32, .set_up = set_up, .run = run);
