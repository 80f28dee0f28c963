// The server answers the recorded requests of TVM's clients as TVM's server did, in both dialects.
#include "runtime/device/memory.h"
#include "runtime/object/containers.h"
#include "runtime/object/registry.h"
#include "runtime/rpc/sim/world.h"
#include "runtime/rpc/tests/transcript.h"
#include "runtime/wire/result.h"
#include "testing/test.h"

static sd_status demo_nop(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  return SD_OK;
}

static sd_status demo_echo(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  return mrt_value_copy(call->args[0], result, err);
}

static sd_status demo_fail(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  return sd_fail(err, SD_FAILED, "boom");
}

static sd_status demo_shape(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  *result = mrt_object_value(mrt_array_new());
  return SD_OK;
}

static sd_status demo_tensor(const mrt_invocation *call, mrt_value *result, sd_error *err) {
  mrt_tensor *tensor = NULL;
  SD_TRY(mrt_tensor_new(MRT_CPU, (mrt_layout){MRT_FLOAT32, 1, (int64_t[]){2}}, &tensor, err));
  *result = mrt_object_value(tensor);
  return SD_OK;
}

static sd_status register_demos(sd_error *err) {
  static const struct {
    const char *name;
    mrt_code *code;
  } demos[] = {{"demo.nop", demo_nop},
               {"demo.echo", demo_echo},
               {"demo.fail", demo_fail},
               {"demo.shape", demo_shape},
               {"demo.tensor", demo_tensor}};
  for (size_t i = 0; i < SD_COUNT(demos); i++) {
    MRT_AUTO mrt_function *function = NULL;
    SD_TRY(mrt_function_new(demos[i].code, NULL, &function, err));
    SD_TRY(mrt_register(demos[i].name, function, err));
  }
  return SD_OK;
}

// Our handles differ from the recorded ones. A recorded value may stand for several of ours.
typedef struct replay {
  mrt_dialect dialect;
  mrt_connection connection;
  struct {
    uint64_t recorded, live;
  } handles[32];
  size_t handle_count;
  int differences;
} replay;

static void translate(replay *r, uint64_t *handle, bool frees) {
  for (size_t i = 0; i < r->handle_count; i++) {
    if (r->handles[i].recorded != *handle) continue;
    *handle = r->handles[i].live;
    if (frees) r->handles[i] = r->handles[--r->handle_count];
    return;
  }
}

static void translate_request(replay *r, held_packet *request) {
  mrt_rpc_code code = request->packet.code;
  translate(r, &request->packet.function, false);
  translate(r, &request->packet.tensor.data, false);
  for (mrt_wire_value *value = request->values; value < request->values + request->packet.count;
       value++) {
    if (value->kind == MRT_WIRE_TENSOR) translate(r, &value->tensor.data, false);
    if (value->kind == MRT_WIRE_HANDLE || value->kind >= MRT_WIRE_MODULE)
      translate(r, &value->handle, code == MRT_RPC_FREE_HANDLE || code == MRT_RPC_FREE_DATA);
  }
}

static bool pair_handles(replay *r, uint64_t recorded, uint64_t live) {
  if (!recorded || !live || r->handle_count == SD_COUNT(r->handles)) return recorded == live;
  r->handles[r->handle_count].recorded = recorded;
  r->handles[r->handle_count++].live = live;
  return true;
}

static bool same_value(replay *r, const mrt_wire_value *recorded, const mrt_wire_value *live) {
  if (recorded->kind == MRT_WIRE_BOOL && r->dialect == MRT_DIALECT_LEGACY)
    return live->kind == MRT_WIRE_INT && live->integer == recorded->integer;
  if (recorded->kind != live->kind) return false;
  if (live->kind == MRT_WIRE_HANDLE || live->kind >= MRT_WIRE_MODULE)
    return pair_handles(r, recorded->handle, live->handle);
  if (live->kind == MRT_WIRE_TENSOR)
    return pair_handles(r, recorded->tensor.data, live->tensor.data);
  if (live->kind == MRT_WIRE_STRING || live->kind == MRT_WIRE_BYTES)
    return same_bytes(recorded->bytes, live->bytes);
  if (live->kind == MRT_WIRE_DTYPE)
    return memcmp(&recorded->dtype, &live->dtype, sizeof live->dtype) == 0;
  return recorded->handle == live->handle;
}

static bool same_reply(replay *r, mrt_rpc_code asked, const held_packet *recorded,
                       const held_packet *live) {
  if (recorded->packet.code != live->packet.code) return false;
  if (live->packet.code != MRT_RPC_RETURN || asked == MRT_RPC_INIT_SERVER)
    return same_bytes(recorded->payload, live->payload);
  if (asked != MRT_RPC_CALL)
    return live->packet.count == 1 && same_value(r, recorded->values, live->values);
  mrt_wire_result theirs, ours;
  sd_error err;
  return mrt_result_decode(&recorded->packet, r->dialect, &theirs, &err) == SD_OK &&
         mrt_result_decode(&live->packet, r->dialect, &ours, &err) == SD_OK &&
         same_value(r, &theirs.value, &ours.value) &&
         (ours.value.kind != MRT_WIRE_TENSOR || pair_handles(r, theirs.owner, ours.owner));
}

// Sends the output and takes all that the server answers.
static sd_bytes converse(replay *r, mrt_world *world) {
  sd_error err;
  sd_expect_ok(mrt_connection_flush(&r->connection, SD_NO_DEADLINE, &err), &err);
  mrt_world_run(world, 0);
  mrt_connection_consume(&r->connection, mrt_connection_input(&r->connection).size);
  while (mrt_connection_fill(&r->connection, SIZE_MAX, MRT_NO_WAIT, &err) == SD_OK) continue;
  return mrt_connection_input(&r->connection);
}

static void replay_requests(replay *r, mrt_world *world, const transcript *recorded) {
  sd_bytes requests = sd_buffer_bytes(&recorded->requests),
           replies = sd_buffer_bytes(&recorded->replies);
  sd_bytes greeting = {0}, answer = {0};
  sd_require(take_greeting(&requests, &greeting) && take_greeting(&replies, &answer));
  sd_buffer_append(&r->connection.out, greeting.data, greeting.size);
  sd_expect(same_bytes(converse(r, world), answer));
  for (held_packet request, theirs, ours; take_packet(&requests, r->dialect, &request) &&
                                          take_packet(&replies, r->dialect, &theirs);) {
    translate_request(r, &request);
    mrt_packet_encode(&r->connection.out, r->dialect, &request.packet);
    r->connection.payload = request.payload;
    sd_bytes live = converse(r, world);
    sd_require(take_packet(&live, r->dialect, &ours));
    r->differences += !same_reply(r, request.packet.code, &theirs, &ours);
  }
  sd_expect_int(replies.size, 0);
}

SD_TEST(recorded_sessions_get_the_recorded_answers) {
  static const struct {
    const char *name;
    int differences;
  } rows[] = {
      {"tensor", 0},
      {"handles", 0},
      {"exception", 0},
      {"handshake_close", 0},
      {"handshake_mismatch", 0},
      {"args", 1},  // a pointer that the server did not issue is refused
      {"files", 2}, // workpath names another folder, and listdir exists
  };
  sd_error err;
  sd_require_ok(register_demos(&err), &err);
  for (size_t i = 0; i < 2 * SD_COUNT(rows); i++) {
    sd_test_row(rows[i / 2].name);
    replay r = {(mrt_dialect)(i % 2)};
    SD_CLEANUP(transcript_free) transcript recorded = {0};
    SD_AUTO(mrt_world) *world = mrt_world_new();
    mrt_machine *server = NULL;
    sd_require(world && transcript_read(SD_SOURCE_DIR, r.dialect, rows[i / 2].name, &recorded));
    sd_require_ok(mrt_world_add_server(world, (mrt_server_options){.key = "dev"}, &server, &err),
                  &err);
    sd_require_ok(mrt_connection_open(&r.connection, mrt_world_transport(world), &server->address,
                                      SD_NO_DEADLINE, &err),
                  &err);
    replay_requests(&r, world, &recorded);
    sd_expect_int(r.differences, rows[i / 2].differences);
    mrt_connection_close(&r.connection);
  }
}
