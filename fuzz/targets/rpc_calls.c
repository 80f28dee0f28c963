// Links: mrt
// Sources: fuzz/targets/sessions/*.c fuzz/targets/common/*.c
#include "fuzz/targets/sessions/program.h"
#include "runtime/rpc/sim/world.h"

static mrt_machine *server;

static void open_session(client *self) {
  sd_error err;
  SD_FUZZ_REQUIRE_OK(
      mrt_session_open(&server->address, &self->options, SD_NO_DEADLINE, &self->session, &err),
      &err);
}

static void start_again(void *state, sd_fuzz_input *input) {
  SD_FUZZ_STEP("leave, and connect again");
  reconnect(state);
}

static void run(sd_fuzz_input *input) {
  static const sd_fuzz_operation operations[] = {make_call, make_call, make_call, start_again};
  static const sd_fuzz_program program = {operations, SD_COUNT(operations), .steps_max = 6};
  mrt_world *world = mrt_world_new();
  sd_error err;
  SD_FUZZ_REQUIRE_OK(mrt_world_add_server(world, (mrt_server_options){0}, &server, &err), &err);
  client self = {open_session, {.transport = mrt_world_transport(world)}};
  if (sd_fuzz_flag(input)) self.options.dialect = MRT_DIALECT_LEGACY;
  SD_FUZZ_STEP("connect in the %s dialect", mrt_dialect_name(self.options.dialect));
  reconnect(&self);
  sd_fuzz_run_program(&program, &self, input);
  mrt_release(self.session);
  mrt_world_free(world);
}

SD_FUZZ_TARGET(.summary = "a server's functions, files and modules, and their right answers",
               .is_sequence = true, .input_bytes_max = 32, .set_up = sessions_set_up, .run = run);
