// Sessions are played through the follower as bytes, in both dialects and in reads of any size.
#include <inttypes.h>

#include "probe/proxy/rpc_follower.h"
#include "runtime/wire/handshake.h"
#include "runtime/wire/result.h"
#include "testing/test.h"

typedef struct play {
  sd_rpc_follower follower;
  mrt_dialect dialect;
  size_t read_size;
  sd_buffer next; // the bytes that `pass` sends
} play;

static const DLDevice cpu = {kDLCPU, 0}, gpu = {kDLCUDA, 0};

static void pass(play *self, sd_side from) {
  sd_piece piece;
  for (size_t at = 0; at < self->next.size; at += piece.consumed) {
    size_t rest = self->next.size - at;
    sd_bytes bytes = {self->next.data + at, rest < self->read_size ? rest : self->read_size};
    sd_rpc_follower_feed(&self->follower, from, bytes, 0, &piece);
  }
  sd_buffer_clear(&self->next);
}

static void send_packet(play *self, sd_side from, mrt_packet packet) {
  mrt_packet_encode(&self->next, self->dialect, &packet);
  pass(self, from);
}

static void answer(play *self, mrt_wire_value value) {
  send_packet(self, SD_SERVER, (mrt_packet){MRT_RPC_RETURN, .values = &value, .count = 1});
}

static void system_call(play *self, mrt_rpc_code code, const mrt_wire_value *values, size_t count,
                        uint64_t handle) {
  send_packet(self, SD_CLIENT, (mrt_packet){code, .values = values, .count = count});
  answer(self, (mrt_wire_value)MRT_WIRE_HANDLE_OF(handle));
}

static void look_up(play *self, const char *name, uint64_t handle) {
  system_call(self, MRT_RPC_GET_FUNCTION, &(mrt_wire_value)MRT_WIRE_STRING_OF(name), 1, handle);
}

static void call(play *self, uint64_t function, const char *text, mrt_wire_result result) {
  static const uint8_t large[20000];
  mrt_wire_value values[] = {MRT_WIRE_STRING_OF(text),
                             {MRT_WIRE_BYTES, .bytes = {large, sizeof large}}};
  send_packet(self, SD_CLIENT, (mrt_packet){MRT_RPC_CALL, function, .values = values, .count = 2});
  mrt_result_encode(&self->next, self->dialect, &result);
  pass(self, SD_SERVER);
}

static void free_handle(play *self, uint64_t handle) {
  mrt_free_handle_encode(&self->next, self->dialect, handle, MRT_WIRE_FUNCTION);
  pass(self, SD_CLIENT);
  answer(self, (mrt_wire_value){MRT_WIRE_NULL});
}

static mrt_wire_value matrix_on(DLDevice device, uint64_t data) {
  return (mrt_wire_value){MRT_WIRE_TENSOR,
                          .tensor = {data, device, {kDLFloat, 32, 1}, 2, .shape = {2, 3}}};
}

static void allocate(play *self, DLDevice device, uint64_t data) {
  system_call(self, MRT_RPC_ALLOC_TENSOR, (mrt_wire_value[]){matrix_on(device, 0), {MRT_WIRE_NULL}},
              2, data);
}

static void release_on(play *self, mrt_rpc_code code, DLDevice device, uint64_t handle) {
  system_call(self, code,
              (mrt_wire_value[]){MRT_WIRE_DEVICE_OF(device), MRT_WIRE_HANDLE_OF(handle)}, 2, 0);
}

static void count_references(play *self) {
  look_up(self, "f", 5);
  look_up(self, "f", 5);
  look_up(self, "g", 6);
  look_up(self, "g", 6);
  look_up(self, "absent", 0);
  free_handle(self, 5);
  free_handle(self, 6);
  free_handle(self, 6);
  free_handle(self, 99);
}

static void reuse_values(play *self) {
  allocate(self, cpu, 7);
  allocate(self, gpu, 7);
  system_call(self, MRT_RPC_CREATE_STREAM, &(mrt_wire_value)MRT_WIRE_DEVICE_OF(cpu), 1, 7);
  system_call(self, MRT_RPC_CREATE_STREAM, &(mrt_wire_value)MRT_WIRE_DEVICE_OF(gpu), 1, 0);
  release_on(self, MRT_RPC_FREE_DATA, cpu, 7);
  look_up(self, "f", 7);
}

static void return_things(play *self) {
  look_up(self, "f", 1);
  call(self, 1, "a.so", (mrt_wire_result){{MRT_WIRE_MODULE, .handle = 2}});
  call(self, 1, "", (mrt_wire_result){{MRT_WIRE_OBJECT, .handle = 3}});
  call(self, 1, "", (mrt_wire_result){MRT_WIRE_HANDLE_OF(4)});
  call(self, 1, "", (mrt_wire_result){matrix_on(cpu, 50), 5});
  call(self, 1, "", (mrt_wire_result){matrix_on(cpu, 60), 6});
  release_on(self, MRT_RPC_FREE_DATA, cpu, 50);
  free_handle(self, 6);
  free_handle(self, 1);
}

static void keep_files(play *self) {
  look_up(self, "tvm.rpc.server.upload", 1);
  look_up(self, "tvm.rpc.server.load_module", 2);
  look_up(self, "tvm.rpc.server.remove", 3);
  look_up(self, "tvm.rpc.server.GetCRTMaxPacketSize", 4);
  call(self, 1, "a.tar", (mrt_wire_result){0});
  call(self, 1, "a.tar", (mrt_wire_result){0});
  call(self, 2, "a.tar", (mrt_wire_result){0});
  call(self, 3, "a.tar", (mrt_wire_result){0});
  for (uint64_t handle = 1; handle <= 3; handle++) free_handle(self, handle);
}

static void pipeline_and_fail(play *self) {
  mrt_wire_value bytes[] = {MRT_WIRE_DEVICE_OF(cpu),
                            MRT_WIRE_INT_OF(100),
                            MRT_WIRE_INT_OF(64),
                            {MRT_WIRE_DTYPE, .dtype = {kDLFloat, 32, 1}}};
  mrt_wire_value name = MRT_WIRE_STRING_OF("f");
  mrt_packet_encode(&self->next, self->dialect,
                    &(mrt_packet){MRT_RPC_GET_FUNCTION, .values = &name, .count = 1});
  mrt_packet_encode(&self->next, self->dialect, &(mrt_packet){MRT_RPC_NONE});
  send_packet(self, SD_CLIENT, (mrt_packet){MRT_RPC_ALLOC_DATA, .values = bytes, .count = 4});
  sd_expect(sd_rpc_follower_is_busy(&self->follower));
  mrt_exception_encode(&self->next, self->dialect, "no");
  answer(self, (mrt_wire_value)MRT_WIRE_HANDLE_OF(8));
}

static void open_session(play *self, bool server_names_dialect) {
  mrt_greeting_encode(&self->next, "client", "dev", 0);
  pass(self, SD_CLIENT);
  sd_expect(sd_rpc_follower_is_waiting(&self->follower));
  mrt_greeting_encode(&self->next, "server", "dev", 0);
  pass(self, SD_SERVER);
  send_packet(self, SD_CLIENT,
              (mrt_packet){MRT_RPC_INIT_SERVER, .version = sd_bytes_of(MRT_RPC_VERSION)});
  if (server_names_dialect) answer(self, (mrt_wire_value){MRT_WIRE_NULL});
  else send_packet(self, SD_SERVER, (mrt_packet){MRT_RPC_RETURN});
  sd_expect(!sd_rpc_follower_is_waiting(&self->follower));
}

static void expect_ledger(const play *self, const char *want) {
  SD_AUTO_BUFFER got = {0};
  for (const sd_remote_resource *each = self->follower.ledger.resources; each;
       each = sd_remote_resource_next(each))
    sd_buffer_printf(&got, "%s%s:%s:%" PRIu64 "x%" PRIu64 "@%" PRIu64 " ",
                     sd_remote_resource_must_be_released(each) ? "" : "~",
                     sd_remote_resource_kind_name(each->kind), each->name, each->size,
                     each->references, each->origin.number);
  sd_expect_text(sd_buffer_text(&got), want);
  sd_expect_int(self->follower.unreadable_count, 0);
  sd_expect(!sd_rpc_follower_is_busy(&self->follower));
}

SD_TEST(the_ledger_follows_each_rule_of_lifetime) {
  // An entry is kind:name:BYTESxREFERENCES@PACKET, with ~ before what a client may leave.
  static const struct {
    const char *name;
    void (*run)(play *self);
    const char *want;
  } rows[] = {{"references are counted", count_references, "function:f:0x1@2 "},
              {"a value may name several things", reuse_values,
               "buffer::24x1@3 stream::0x1@4 function:f:0x1@7 "},
              {"results are owned by their handles", return_things,
               "module:a.so:0x1@3 object::0x1@4 tensor::24x1@6 "},
              {"files may stay", keep_files,
               "~function:tvm.rpc.server.GetCRTMaxPacketSize:0x1@5 ~file:a.tar.so:0x1@8 "},
              {"replies come in order", pipeline_and_fail, "buffer::100x1@3 "}};
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].name);
    for (unsigned variant = 0; variant < 8; variant++) {
      play self = {.dialect = variant & 1 ? MRT_DIALECT_LEGACY : MRT_DIALECT_CURRENT,
                   .read_size = variant & 2 ? 3 : SIZE_MAX};
      open_session(&self, variant & 4);
      rows[i].run(&self);
      expect_ledger(&self, rows[i].want);
      sd_rpc_follower_free(&self.follower);
      sd_buffer_free(&self.next);
    }
  }
}
