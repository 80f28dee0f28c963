// Servers and trackers under faults, in memory, where time is exact and costs nothing.
#include "runtime/object/census.h"
#include "runtime/rpc/client/session.h"
#include "runtime/rpc/client/tracker_client.h"
#include "runtime/rpc/limits.h"
#include "runtime/rpc/sim/world.h"
#include "runtime/wire/handshake.h"
#include "testing/test.h"

enum { TRACKER_PORT = 9190 };
#define AUTO_CONNECTION SD_CLEANUP(mrt_connection_close) mrt_connection

typedef struct farm {
  mrt_world *world;
  const mrt_transport *transport;
  mrt_machine *tracker, *server;
  sd_error err;
} farm;

static void farm_free(farm *f) { mrt_world_free(f->world); }

static farm farm_with(bool tracked, mrt_server_options options) {
  farm f = {mrt_world_new()};
  f.transport = mrt_world_transport(f.world);
  sd_address tracker = SD_LOOPBACK(TRACKER_PORT);
  options.key = "dev";
  options.tracker = tracked ? &tracker : NULL;
  if (tracked)
    sd_expect_ok(mrt_world_add_tracker(f.world, TRACKER_PORT, &f.tracker, &f.err), &f.err);
  sd_expect_ok(mrt_world_add_server(f.world, options, &f.server, &f.err), &f.err);
  mrt_world_run(f.world, 0);
  return f;
}
#define FARM(tracked, ...)                                                                         \
  SD_CLEANUP(farm_free) farm f = farm_with(tracked, (mrt_server_options){__VA_ARGS__})

static sd_deadline in(const farm *f, double seconds) {
  return mrt_transport_deadline(f->transport, seconds);
}

// NULL unless a client is served within that time.
static mrt_session *served_within(farm *f, double seconds, double timeout_s) {
  mrt_session_options options = {"dev", timeout_s, .transport = f->transport};
  mrt_session *session = NULL;
  sd_status status = f->tracker ? mrt_session_request(&SD_LOOPBACK(TRACKER_PORT), &options,
                                                      in(f, seconds), &session, &f->err)
                                : mrt_session_open(&f->server->address, &options, in(f, seconds),
                                                   &session, &f->err);
  return status == SD_OK ? session : NULL;
}

static bool serves_within(farm *f, double seconds) {
  MRT_AUTO mrt_session *session = served_within(f, seconds, 0);
  return session;
}

static sd_status add_one(farm *f, mrt_session *session) {
  return mrt_session_call(session, "rpc.test.addone", (mrt_value[]){mrt_int_value(1)}, 1, in(f, 1),
                          NULL, &f->err);
}

static sd_status new_bytes(farm *f, mrt_session *session, int64_t size, mrt_tensor **out) {
  return mrt_session_tensor_new(session, MRT_CPU, (mrt_layout){{kDLUInt, 8, 1}, 1, &size}, in(f, 1),
                                out, &f->err);
}

static mrt_connection dial(farm *f, const sd_address *address) {
  mrt_connection connection;
  sd_expect_ok(mrt_connection_open(&connection, f->transport, address, in(f, 1), &f->err), &f->err);
  return connection;
}

static mrt_connection queue_up(farm *f, const char *key, double priority) {
  mrt_connection tracker;
  if (sd_expect_ok(mrt_tracker_connect(&tracker, f->transport, &SD_LOOPBACK(TRACKER_PORT), in(f, 1),
                                       &f->err),
                   &f->err) &&
      key)
    sd_expect_ok(mrt_tracker_ask(&tracker, key, priority, in(f, 1), &f->err), &f->err);
  mrt_world_run(f->world, 0);
  return tracker;
}

static bool queue_is(farm *f, size_t servers, size_t free, size_t pending) {
  AUTO_CONNECTION tracker = queue_up(f, NULL, 0);
  mrt_queue_summary queue;
  return mrt_tracker_summary(&tracker, "dev", in(f, 1), &queue, &f->err) == SD_OK &&
         queue.servers == servers && queue.free == free && queue.pending == pending;
}

SD_TEST(a_silent_connection_holds_nobody_up_and_is_dropped) {
  FARM(false, .log = NULL);
  AUTO_CONNECTION silent = dial(&f, &f.server->address);
  sd_expect(serves_within(&f, 0.01));
  sd_expect_status(mrt_connection_fill(&silent, 1, in(&f, 3.9), &f.err), SD_TIMEOUT);
  sd_expect_status(mrt_connection_fill(&silent, 1, in(&f, 0.2), &f.err), SD_CLOSED);
}

SD_TEST(a_greeting_with_no_init_gives_the_device_back) {
  FARM(false, .log = NULL);
  AUTO_CONNECTION silent = dial(&f, &f.server->address);
  mrt_greeting_encode(&silent.out, "client", "dev", 0);
  sd_expect_ok(mrt_connection_flush(&silent, in(&f, 1), &f.err), &f.err);
  sd_expect(!serves_within(&f, 3.9));
  sd_expect(serves_within(&f, 0.2));
}

SD_TEST(an_idle_client_is_evicted_only_on_request) {
  for (int evicts = 0; evicts < 2; evicts++) {
    FARM(false, .idle_timeout_s = evicts ? 5 : 0);
    MRT_AUTO mrt_session *idle = served_within(&f, 1, 0);
    sd_require(idle);
    mrt_world_run(f.world, 4);
    sd_expect_ok(add_one(&f, idle), &f.err);
    sd_expect(!serves_within(&f, 4));
    sd_expect_int(serves_within(&f, 3600), evicts);
    sd_expect_int(add_one(&f, idle) == SD_OK, !evicts);
    if (evicts) sd_expect_contains(f.err.message, "--idle-timeout");
  }
}

SD_TEST(an_expired_session_says_so_as_tvm_does) {
  FARM(true, .log = NULL);
  MRT_AUTO mrt_session *session = served_within(&f, 1, 1);
  sd_require(session);
  sd_expect(serves_within(&f, 1.01));
  sd_expect_status(add_one(&f, session), SD_TIMEOUT);
  sd_expect_contains(f.err.message, "RPCSessionTimeoutError: Your 1.0s session has expired");
}

SD_TEST(a_departed_client_leaves_nothing_behind) {
  mrt_census_start();
  FARM(false, .log = NULL);
  size_t objects = mrt_census_count(NULL);
  mrt_session *session = served_within(&f, 1, 0);
  mrt_tensor *tensor = NULL;
  mrt_remote_stream *stream = NULL;
  sd_require(session);
  sd_expect_ok(new_bytes(&f, session, 64, &tensor), &f.err);
  sd_expect_ok(mrt_session_stream_new(session, MRT_CPU, in(&f, 1), &stream, &f.err), &f.err);
  sd_expect_ok(mrt_session_stream_set(session, MRT_CPU, stream, in(&f, 1), &f.err), &f.err);
  sd_expect_ok(add_one(&f, session), &f.err);
  mrt_session_abandon(session);
  mrt_release(stream);
  mrt_release(tensor);
  mrt_release(session);
  mrt_world_run(f.world, 0);
  sd_expect_int(mrt_census_count(NULL), objects);
  sd_expect_int(mrt_world_open_count(f.world), 1);
}

SD_TEST(a_kept_tensor_keeps_the_device) {
  FARM(true, .log = NULL);
  mrt_session *session = served_within(&f, 1, 0);
  mrt_tensor *tensor = NULL;
  sd_require(session);
  sd_expect_ok(new_bytes(&f, session, 64, &tensor), &f.err);
  mrt_release(session);
  sd_expect(!serves_within(&f, 600));
  mrt_release(tensor);
  sd_expect(serves_within(&f, 0.01));
}

static sd_status copy_both_ways(farm *f, const uint8_t *sent, uint8_t *received, size_t size) {
  MRT_AUTO mrt_session *session = served_within(f, 5, 0);
  MRT_AUTO mrt_tensor *tensor = NULL;
  if (!session) return SD_CLOSED;
  SD_TRY(new_bytes(f, session, (int64_t)size, &tensor));
  SD_TRY(mrt_tensor_write(tensor, sent, size, in(f, 1), &f->err));
  return mrt_tensor_read(tensor, received, size, in(f, 1), &f->err);
}

SD_TEST(short_sends_change_nothing_and_a_cut_at_any_byte_is_survived) {
  uint8_t sent[40], received[sizeof sent];
  for (size_t i = 0; i < sizeof sent; i++) sent[i] = (uint8_t)(i + 1);
  FARM(true, .log = NULL);
  size_t failures = 0;
  for (size_t cut = 0; cut < 800; cut++) {
    mrt_world_cut_after(f.world, cut);
    failures += copy_both_ways(&f, sent, received, sizeof sent) != SD_OK;
    mrt_world_cut_after(f.world, SIZE_MAX);
    mrt_world_limit_sends(f.world, cut % 7 ? 0 : 5);
    memset(received, 0, sizeof received);
    sd_require_ok(copy_both_ways(&f, sent, received, sizeof sent), &f.err);
    sd_require(memcmp(sent, received, sizeof sent) == 0);
  }
  sd_expect(failures > 300);
}

SD_TEST(limits_and_bounds_are_errors_that_leave_the_session_usable) {
  FARM(false, .tensor_max = 100);
  MRT_AUTO mrt_session *session = served_within(&f, 1, 0);
  MRT_AUTO mrt_tensor *tensor = NULL;
  sd_require(session);
  sd_expect_status(new_bytes(&f, session, 101, &tensor), SD_FAILED);
  sd_expect_contains(f.err.message, "over the limit of 100");
  sd_require_ok(new_bytes(&f, session, 16, &tensor), &f.err);

  // A client that is wrong about its own tensor.
  uint8_t bytes[101] = {0};
  mrt_buffer *buffer = tensor->buffer;
  buffer->size = SIZE_MAX;
  sd_expect_status(mrt_buffer_write(buffer, 0, bytes, 17, in(&f, 1), &f.err), SD_FAILED);
  sd_expect_status(mrt_buffer_read(buffer, 16, bytes, 1, in(&f, 1), &f.err), SD_FAILED);
  sd_expect_ok(mrt_buffer_write(buffer, 8, bytes, 8, in(&f, 1), &f.err), &f.err);
  buffer->data = (char *)buffer->data + MRT_HANDLES_MAX;
  sd_expect_status(mrt_buffer_write(buffer, 0, bytes, 1, in(&f, 1), &f.err), SD_FAILED);
  sd_expect_contains(f.err.message, "not of this session");
  sd_expect_ok(add_one(&f, session), &f.err);

  sd_expect(mrt_buffer_write(buffer, 0, bytes, sizeof bytes, in(&f, 1), &f.err) != SD_OK);
  sd_expect_contains(f.err.message, "a copy of 101 bytes is over the limit");
}

SD_TEST(file_names_cannot_leave_the_work_directory) {
  static const char *const names[] = {"../escaped", "..", "/escaped", "a/../../escaped",
                                      "./../escaped"};
  setenv("TMPDIR", sd_test_dir(), 1);
  FARM(false, .log = NULL);
  MRT_AUTO mrt_session *session = served_within(&f, 1, 0);
  sd_require(session);
  for (size_t i = 0; i < SD_COUNT(names); i++) {
    sd_test_row(names[i]);
    SD_AUTO_BUFFER contents = {0};
    sd_require(mrt_session_download(session, names[i], in(&f, 1), &contents, &f.err) == SD_FAILED);
    sd_expect_contains(f.err.message, "not a name in the work directory");
  }
  sd_expect_status(mrt_session_upload(session, names[0], sd_bytes_of("x"), in(&f, 1), &f.err),
                   SD_FAILED);
  sd_expect_status(mrt_session_remove(session, names[0], in(&f, 1), &f.err), SD_FAILED);
  sd_expect_ok(mrt_session_upload(session, "./..x", sd_bytes_of("x"), in(&f, 1), &f.err), &f.err);
  unsetenv("TMPDIR");
}

SD_TEST(tickets_go_by_priority_then_arrival_and_never_to_the_departed) {
  FARM(true, .log = NULL);
  mrt_session *holder = served_within(&f, 1, 0);
  AUTO_CONNECTION low = queue_up(&f, "dev", 1), gone = queue_up(&f, "dev", 9),
                  first = queue_up(&f, "dev", 2), second = queue_up(&f, "dev", 2);
  sd_expect(queue_is(&f, 1, 0, 4));
  mrt_connection_close(&gone);
  sd_expect(queue_is(&f, 1, 0, 3));
  mrt_release(holder);
  mrt_connection *order[] = {&first, &second, &low};
  for (size_t i = 0; i < SD_COUNT(order); i++) {
    mrt_ticket ticket;
    MRT_AUTO mrt_session *session = NULL;
    sd_require_ok(mrt_tracker_await(order[i], in(&f, 0.01), &ticket, &f.err), &f.err);
    mrt_session_options options = {ticket.match_key, .transport = f.transport};
    sd_expect_ok(mrt_session_open(&ticket.address, &options, in(&f, 1), &session, &f.err), &f.err);
  }
  sd_expect(queue_is(&f, 1, 1, 0));
  mrt_world_remove(f.world, f.server);
  sd_expect(queue_is(&f, 0, 0, 0));
}

SD_TEST(a_ticket_survives_a_port_check_but_not_its_lease) {
  for (int late = 0; late < 2; late++) {
    FARM(true, .log = NULL);
    AUTO_CONNECTION tracker = queue_up(&f, "dev", 1), check = dial(&f, &f.server->address);
    mrt_ticket ticket;
    sd_require_ok(mrt_tracker_await(&tracker, in(&f, 1), &ticket, &f.err), &f.err);
    mrt_connection_close(&check);
    mrt_world_run(f.world, late ? 3 : 2);
    sd_expect(queue_is(&f, 1, (size_t)late, 0));
    MRT_AUTO mrt_session *session = NULL;
    mrt_session_options options = {ticket.match_key, .transport = f.transport};
    sd_expect_status(mrt_session_open(&ticket.address, &options, in(&f, 1), &session, &f.err),
                     late ? SD_DENIED : SD_OK);
  }
}

SD_TEST(a_server_waits_for_its_tracker_however_long_it_is_away) {
  FARM(true, .log = NULL);
  MRT_AUTO mrt_session *session = served_within(&f, 1, 0);
  mrt_world_remove(f.world, f.tracker);
  mrt_world_run(f.world, 600);
  sd_require_ok(mrt_world_add_tracker(f.world, TRACKER_PORT, &f.tracker, &f.err), &f.err);
  mrt_world_run(f.world, 1);
  sd_expect(queue_is(&f, 1, 0, 0));
  mrt_release(SD_MOVE(session));
  sd_expect(serves_within(&f, 0.01));

  mrt_world_freeze(f.world, f.tracker, true);
  mrt_world_run(f.world, 100);
  mrt_world_freeze(f.world, f.tracker, false);
  mrt_world_run(f.world, 1);
  sd_expect(queue_is(&f, 1, 1, 0));
}

SD_TEST(the_client_gives_up_on_a_frozen_server_at_its_deadline) {
  FARM(false, .log = NULL);
  MRT_AUTO mrt_session *session = served_within(&f, 1, 0);
  sd_require(session);
  mrt_world_freeze(f.world, f.server, true);
  sd_expect_status(add_one(&f, session), SD_TIMEOUT);
  sd_expect(!mrt_world_got_stuck(f.world));
  mrt_world_freeze(f.world, f.server, false);
  sd_expect(serves_within(&f, 0.01));
}
