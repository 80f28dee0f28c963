// Links: mrt
// Sources: fuzz/targets/sessions/*.c fuzz/targets/common/*.c
// A server, its sessions and a tracker as real processes, on the loopback interface.
#include "fuzz/targets/common/files.h"
#include "fuzz/targets/common/values.h"
#include "fuzz/targets/sessions/program.h"
#include "runtime/rpc/client/tracker_client.h"
#include "runtime/rpc/daemon.h"

enum { CROWD = 70 }; // enough idle peers for the tracker to change from poll to epoll

typedef struct world {
  client client;
  mrt_daemon server, tracker;
  bool is_shared;
  size_t descriptors;  // of the server, in the first session
  int64_t session_pid; // 0 after that process has died
} world;

static sd_status own_pid(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  *result = mrt_int_value(getpid());
  return SD_OK;
}

static sd_status crash(const mrt_invocation *call, mrt_value *result, sd_error *err) { _exit(3); }

static sd_status block(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  while (pause() < 0) continue;
  return SD_OK;
}

static sd_status try_session(const world *w, const mrt_session_options *options, mrt_session **out,
                             sd_error *err) {
  return w->tracker.pid
             ? mrt_session_request(&w->tracker.address, options, SD_NO_DEADLINE, out, err)
             : mrt_session_open(&w->server.address, options, SD_NO_DEADLINE, out, err);
}

static void open_session(client *self) {
  world *w = (world *)self;
  mrt_value pid;
  sd_error err;
  SD_FUZZ_REQUIRE_OK(try_session(w, &self->options, &self->session, &err), &err);
  SD_FUZZ_REQUIRE_OK(mrt_session_call(self->session, "pid", NULL, 0, SD_NO_DEADLINE, &pid, &err),
                     &err);
  SD_FUZZ_REQUIRE(pid.integer != w->server.pid &&
                      (!w->session_pid || (pid.integer == w->session_pid) == w->is_shared),
                  "wrong-result", "a session runs in the wrong process");
  w->session_pid = pid.integer;
  size_t descriptors = count_descriptors_of(w->server.pid);
  if (!w->descriptors) w->descriptors = descriptors;
  SD_FUZZ_REQUIRE(descriptors <= w->descriptors, "fd-growth",
                  "the server has more descriptors in each session");
  // The standard three, the way to the server, and the client.
  SD_FUZZ_REQUIRE(count_descriptors_of((pid_t)pid.integer) <= 5, "fd-growth",
                  "a session's process holds descriptors that are not its own");
}

static void crash_session(world *w) {
  sd_error err;
  REQUIRE_STATUS(mrt_session_call(w->client.session, "crash", NULL, 0, SD_NO_DEADLINE, NULL, &err),
                 SD_FAILED, &err);
  SD_FUZZ_REQUIRE(strstr(err.message, "exited with status 3"), "wrong-result",
                  "a crash is reported as \"%s\"", err.message);
}

// On a busy machine the time may be up before the kernel starts, or even before the greeting.
static void overrun_session(world *w) {
  mrt_release(SD_MOVE(w->client.session));
  mrt_session_options options = w->client.options;
  options.timeout_s = 0.05;
  MRT_AUTO mrt_session *session = NULL;
  sd_error err;
  if (try_session(w, &options, &session, &err) != SD_OK) return;
  sd_status status = mrt_session_call(session, "block", NULL, 0, SD_NO_DEADLINE, NULL, &err);
  SD_FUZZ_REQUIRE(status == SD_TIMEOUT || status == SD_CLOSED, "wrong-result",
                  "a session that ran out of time ended as %s", sd_status_name(status));
}

static void end_session(void *state, sd_fuzz_input *input) {
  world *w = state;
  size_t way = sd_fuzz_below(input, 16);
  SD_FUZZ_STEP("%s, and connect again", way < 8    ? "leave"
                                        : way < 15 ? "crash the session"
                                                   : "call a kernel that never returns");
  if (way == 15) overrun_session(w);
  else if (way >= 8) crash_session(w);
  if (way >= 8) w->session_pid = 0;
  reconnect(&w->client);
}

static void set_up(void) {
  sessions_set_up();
  register_code("pid", own_pid);
  register_code("crash", crash);
  register_code("block", block);
}

static void run(sd_fuzz_input *input) {
  static const sd_fuzz_operation operations[] = {make_call, end_session};
  static const sd_fuzz_program program = {operations, SD_COUNT(operations), .steps_max = 3};
  uint8_t bits = sd_fuzz_byte(input);
  world w = {{open_session, {.key = "board"}}, .is_shared = bits & 1};
  SD_FUZZ_STEP("start a server that forks %s, %s a tracker",
               w.is_shared ? "once" : "for each session", bits & 2 ? "with" : "without");
  sd_error err;
  if (bits & 2)
    SD_FUZZ_REQUIRE_OK(mrt_daemon_start_tracker(&(mrt_tracker_options){0}, &w.tracker, &err), &err);
  mrt_server_options options = {.key = "board",
                                .tracker = bits & 2 ? &w.tracker.address : NULL,
                                .serving = w.is_shared ? MRT_SERVE_SHARED : MRT_SERVE_FORKED};
  SD_FUZZ_REQUIRE_OK(mrt_daemon_start_server(&options, &w.server, &err), &err);
  mrt_connection crowd[CROWD];
  size_t idle = (bits & 6) == 6 ? CROWD : 0;
  if (idle) SD_FUZZ_STEP("connect %zu idle peers to the tracker", idle);
  for (size_t i = 0; i < idle; i++)
    SD_FUZZ_REQUIRE_OK(
        mrt_tracker_connect(&crowd[i], NULL, &w.tracker.address, SD_NO_DEADLINE, &err), &err);
  reconnect(&w.client);
  sd_fuzz_run_program(&program, &w, input);
  SD_FUZZ_STEP("stop the server %s the session", bits & 8 ? "after" : "in the middle of");
  if (bits & 8) mrt_release(SD_MOVE(w.client.session));
  mrt_daemon_stop(&w.server);
  SD_FUZZ_REQUIRE(count_descriptors_of((pid_t)w.session_pid) == 0, "process-growth",
                  "a session's process outlives its server");
  SD_FUZZ_REQUIRE(!*w.client.workdir || access(w.client.workdir, F_OK) != 0, "file-growth",
                  "a work directory outlives its server");
  mrt_release(w.client.session);
  mrt_daemon_stop(&w.tracker);
  for (size_t i = 0; i < idle; i++) mrt_connection_close(&crowd[i]);
}

SD_FUZZ_TARGET(.summary = "a server and a tracker as processes, whose sessions crash and overrun",
               .is_sequence = true, .input_bytes_max = 16, .set_up = set_up, .run = run);
