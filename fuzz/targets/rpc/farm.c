#include "fuzz/targets/rpc/farm.h"

#include "runtime/device/memory.h"
#include "runtime/kernel/builtins.h"
#include "runtime/object/registry.h"
#include "runtime/rpc/client/tracker_client.h"

static sd_status copy_kernel(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  return mrt_tensor_copy((mrt_tensor *)call->args[0].object, (mrt_tensor *)call->args[1].object,
                         NULL, call->deadline, err);
}

void farm_set_up(void) {
  static const mrt_signature signature = {
      "copy", {{"from", MRT_OBJECT, &mrt_tensor_type}, {"to", MRT_OBJECT, &mrt_tensor_type}}};
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_register_builtins(&err), &err);
  SD_FUZZ_REQUIRE_OK(mrt_register_typed(&signature, copy_kernel, NULL, &err), &err);
}

farm farm_new(void) {
  farm f = {mrt_world_new(),
            .options = {.key = FARM_KEY, .lease_s = 10, .tensor_max = FARM_TENSOR_MAX}};
  if (!f.world) sd_fuzz_cannot_run("out of memory");
  f.transport = mrt_world_transport(f.world);
  return f;
}

sd_address farm_address(farm_member member) { return SD_LOOPBACK((uint16_t)(9090 + member)); }

const char *farm_member_name(farm_member member) {
  static const char *const names[] = {"the tracker's server", "the direct server", "the tracker"};
  return names[member];
}

sd_deadline farm_in(const farm *f, double seconds) {
  return mrt_transport_deadline(f->transport, seconds);
}

void farm_start(farm *f, farm_member member) {
  mrt_machine **machine = &f->machines[member];
  if (*machine) mrt_world_remove(f->world, *machine);
  sd_address tracker = farm_address(FARM_TRACKER);
  mrt_server_options options = f->options;
  options.address = farm_address(member);
  if (member == FARM_TRACKED) options.tracker = &tracker;
  sd_error err;
  SD_FUZZ_REQUIRE_OK(member == FARM_TRACKER
                         ? mrt_world_add_tracker(f->world, tracker.port, machine, &err)
                         : mrt_world_add_server(f->world, options, machine, &err),
                     &err);
}

sd_status farm_connect(const farm *f, farm_member server, mrt_session_options options,
                       sd_deadline deadline, mrt_session **out, sd_error *err) {
  options.transport = f->transport;
  if (!options.key) options.key = FARM_KEY;
  sd_address address = farm_address(server == FARM_TRACKED ? FARM_TRACKER : server);
  return server == FARM_TRACKED ? mrt_session_request(&address, &options, deadline, out, err)
                                : mrt_session_open(&address, &options, deadline, out, err);
}

sd_status farm_measure(mrt_session *session, mrt_tensor *from, mrt_tensor *to, sd_deadline deadline,
                       sd_error *err) {
  mrt_timing timing = MRT_TIMING_DEFAULT;
  timing.number = 1;
  MRT_AUTO mrt_function *evaluator = NULL;
  SD_TRY(mrt_session_time_evaluator(session, NULL, "copy", MRT_CPU, timing, NULL, deadline,
                                    &evaluator, err));
  MRT_AUTO_VALUE mrt_value times = {0};
  SD_TRY(mrt_call(evaluator, (mrt_value[]){mrt_object_value(from), mrt_object_value(to)}, 2,
                  deadline, &times, err));
  sd_bytes bytes;
  SD_FUZZ_REQUIRE(mrt_value_bytes(times, &bytes) && bytes.size == sizeof(double), "wrong-result",
                  "one repeat did not give one time");
  return SD_OK;
}

static sd_status measure_afresh(const farm *f, farm_member server, sd_error *err) {
  static const char sent[] = "bytes that must come back as they were";
  char received[sizeof sent];
  MRT_AUTO mrt_session *session = NULL;
  MRT_AUTO mrt_tensor *from = NULL, *to = NULL;
  mrt_layout layout = {{kDLUInt, 8, 1}, 1, (int64_t[]){sizeof sent}};
  SD_TRY(farm_connect(f, server, (mrt_session_options){0}, SD_NO_DEADLINE, &session, err));
  SD_TRY(mrt_session_tensor_new(session, MRT_CPU, layout, SD_NO_DEADLINE, &from, err));
  SD_TRY(mrt_session_tensor_new(session, MRT_CPU, layout, SD_NO_DEADLINE, &to, err));
  SD_TRY(mrt_tensor_write(from, sent, sizeof sent, SD_NO_DEADLINE, err));
  SD_TRY(farm_measure(session, from, to, SD_NO_DEADLINE, err));
  SD_TRY(mrt_tensor_read(to, received, sizeof received, SD_NO_DEADLINE, err));
  SD_FUZZ_REQUIRE(memcmp(sent, received, sizeof sent) == 0, "wrong-result",
                  "a fresh client's bytes came back changed");
  mrt_session_abandon(session); // the server must free what is left
  return SD_OK;
}

static void require_recovery(const farm *f, farm_member server) {
  SD_FUZZ_STEP("a fresh client measures on %s", farm_member_name(server));
  sd_error err;
  if (measure_afresh(f, server, &err) == SD_OK) return;
  if (mrt_world_got_stuck(f->world))
    sd_fuzz_fail("no-recovery", "a fresh client waits for ever: %s", err.message);
  sd_fuzz_fail("protocol-error", "a fresh client cannot measure: %s", err.message);
}

static void require_one_free_server(const farm *f) {
  SD_CLEANUP(mrt_connection_close) mrt_connection tracker = {.fd = -1};
  sd_address address = farm_address(FARM_TRACKER);
  mrt_queue_summary queue;
  sd_error err;
  mrt_world_run(f->world, 0);
  SD_FUZZ_REQUIRE_OK(mrt_tracker_connect(&tracker, f->transport, &address, SD_NO_DEADLINE, &err),
                     &err);
  SD_FUZZ_REQUIRE_OK(mrt_tracker_summary(&tracker, FARM_KEY, SD_NO_DEADLINE, &queue, &err), &err);
  SD_FUZZ_REQUIRE(queue.servers == 1 && queue.free == 1 && queue.pending == 0, "wrong-result",
                  "with one idle server the tracker has %zu servers, %zu free and %zu pending",
                  queue.servers, queue.free, queue.pending);
}

void farm_finish(farm *f) {
  mrt_world_cut_after(f->world, SIZE_MAX);
  size_t expected = 0;
  for (farm_member member = 0; member < FARM_SIZE; member++) {
    if (!f->machines[member]) continue;
    mrt_world_freeze(f->world, f->machines[member], false);
    expected += member == FARM_TRACKED ? 3 : 1; // a listener, and both ends of its registration
  }
  if (f->machines[FARM_DIRECT]) require_recovery(f, FARM_DIRECT);
  if (f->machines[FARM_TRACKED]) {
    require_recovery(f, FARM_TRACKED);
    require_one_free_server(f);
  }
  mrt_world_run(f->world, 0);
  SD_FUZZ_REQUIRE(mrt_world_open_count(f->world) == expected, "fd-growth",
                  "%zu sockets are open after every client has gone, not %zu",
                  mrt_world_open_count(f->world), expected);
  mrt_world_free(f->world);
}
