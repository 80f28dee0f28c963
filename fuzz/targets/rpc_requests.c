// Links: mrt
// Sources: fuzz/targets/rpc/*.c
// A confused client: well-framed requests in any order, with stale handles and wrong arguments.
#include "fuzz/targets/rpc/farm.h"
#include "runtime/rpc/receive.h"
#include "runtime/wire/result.h"

enum { HANDLES = 6, VALUES_MAX = 4 };

typedef struct conversation {
  farm farm;
  mrt_connection connection;
  mrt_dialect dialect;
  uint64_t handles[HANDLES]; // the latest that the server gave
  bool freed[HANDLES];
  size_t handles_seen;
  bool names_dead_handle; // the request being made does
} conversation;

// Nothing here starts a driver, a compiler or a long timing.
static const char *const words[] = {"rpc.test.addone",
                                    "rpc.test.add_to_lhs",
                                    "rpc.test.strcat",
                                    "rpc.test.runtime_str_concat",
                                    "rpc.test.except",
                                    "rpc.test.remote_tensor_func",
                                    "rpc.test.remote_return_nd",
                                    "copy",
                                    "tvm.contrib.random.random_fill",
                                    "tvm.rpc.server.upload",
                                    "tvm.rpc.server.download",
                                    "tvm.rpc.server.remove",
                                    "tvm.rpc.server.workpath",
                                    "tvm.rpc.server.listdir",
                                    "tvm.rpc.server.load_module",
                                    "tvm.rpc.server.download_linked_module",
                                    "tvm.rpc.server.ModuleGetFunction",
                                    "get_arr",
                                    "get_elem",
                                    "get_arr_elem",
                                    "ref_count",
                                    "global",
                                    "",
                                    "a.so",
                                    "./a.so",
                                    "..",
                                    "b/a.so"};

static int64_t pick_integer(sd_fuzz_input *input) {
  static const int64_t integers[] = {0, 1, 3, 4, 5, 48, -1, FARM_TENSOR_MAX + 1, INT64_MAX};
  return integers[sd_fuzz_below(input, SD_COUNT(integers))];
}

static DLDevice pick_device(sd_fuzz_input *input) {
  size_t choice = sd_fuzz_below(input, 8);
  return (DLDevice){choice == 7 ? kDLCUDA : kDLCPU, choice == 6 ? 1000 : 0};
}

// Counts back from the latest handle.
static size_t pick_slot(const conversation *t, sd_fuzz_input *input) {
  return (t->handles_seen + HANDLES - 1 - sd_fuzz_below(input, HANDLES)) % HANDLES;
}

static uint64_t pick_handle(conversation *t, sd_fuzz_input *input) {
  size_t slot = pick_slot(t, input);
  t->names_dead_handle |= t->freed[slot];
  return t->handles[slot];
}

static mrt_wire_tensor pick_tensor(conversation *t, sd_fuzz_input *input) {
  uint8_t bits = sd_fuzz_byte(input);
  mrt_wire_tensor tensor = {pick_handle(t, input), MRT_CPU, MRT_FLOAT32, 2, .shape = {3, 4}};
  if (bits & 1) tensor.device = pick_device(input);
  if (bits & 2) tensor.shape[0] = pick_integer(input);
  if (bits & 4) tensor.byte_offset = (uint64_t)pick_integer(input);
  if (bits & 8) tensor.dtype = (DLDataType){bits >> 6, bits & 32 ? 64 : 4, bits & 16 ? 0 : 1};
  return tensor;
}

static mrt_wire_value pick_value(conversation *t, mrt_wire_kind kind, sd_fuzz_input *input) {
  switch (kind) {
  case MRT_WIRE_NULL: return (mrt_wire_value){kind};
  case MRT_WIRE_INT:
  case MRT_WIRE_BOOL: return (mrt_wire_value){kind, .integer = pick_integer(input)};
  case MRT_WIRE_FLOAT: return (mrt_wire_value){kind, .real = 1.5};
  case MRT_WIRE_DTYPE: return (mrt_wire_value){kind, .dtype = MRT_FLOAT32};
  case MRT_WIRE_DEVICE: return (mrt_wire_value){kind, .device = pick_device(input)};
  case MRT_WIRE_TENSOR: return (mrt_wire_value){kind, .tensor = pick_tensor(t, input)};
  case MRT_WIRE_STRING:
  case MRT_WIRE_BYTES:
    return (mrt_wire_value){kind,
                            .bytes = sd_bytes_of(words[sd_fuzz_below(input, SD_COUNT(words))])};
  default: return (mrt_wire_value){kind, .handle = pick_handle(t, input)};
  }
}

static void remember(conversation *t, uint64_t handle) {
  for (size_t i = 0; i < HANDLES; i++)
    SD_FUZZ_REQUIRE(!handle || t->handles[i] != handle, "protocol-error",
                    "a handle was issued twice");
  if (!handle) return;
  size_t slot = t->handles_seen++ % HANDLES;
  t->handles[slot] = handle;
  t->freed[slot] = false;
}

static void note_success(conversation *t, const mrt_packet *request, const mrt_packet *reply) {
  mrt_rpc_code code = request->code;
  bool frees =
      code == MRT_RPC_FREE_HANDLE || code == MRT_RPC_FREE_DATA || code == MRT_RPC_FREE_STREAM;
  SD_FUZZ_REQUIRE(!t->names_dead_handle || code == MRT_RPC_ALLOC_TENSOR, "protocol-error",
                  "%s accepted a handle that was freed", mrt_rpc_code_name(code));
  for (size_t i = 0; frees && i < HANDLES; i++)
    if (t->handles[i] && t->handles[i] == request->values[code != MRT_RPC_FREE_HANDLE].handle)
      t->freed[i] = true;
  mrt_wire_result result;
  sd_error err;
  if (code == MRT_RPC_CALL) {
    SD_FUZZ_REQUIRE_OK(mrt_result_decode(reply, t->dialect, &result, &err), &err);
    remember(t, result.owner);
  } else if (code != MRT_RPC_GET_STREAM && reply->count == 1 &&
             reply->values[0].kind == MRT_WIRE_HANDLE) {
    remember(t, reply->values[0].handle);
  }
}

static sd_status receive_reply(conversation *t, const mrt_decoding *how, mrt_packet *reply,
                               sd_error *err) {
  size_t consumed = 0;
  sd_status status;
  while ((status = mrt_packet_decode(mrt_connection_input(&t->connection), how, reply, &consumed,
                                     err)) == SD_NEED_MORE)
    SD_TRY(mrt_connection_fill(&t->connection, SIZE_MAX, SD_NO_DEADLINE, err));
  SD_TRY(status);
  mrt_connection_consume(&t->connection, consumed);
  uint8_t payload[256];
  for (size_t left = mrt_packet_payload_size(reply), got = 0; left > 0; left -= got)
    SD_TRY(mrt_connection_read(&t->connection, payload,
                               left < sizeof payload ? left : sizeof payload, SD_NO_DEADLINE, &got,
                               err));
  return SD_OK;
}

// Every request gets one well-formed reply, unless the server hangs up.
static void send_request(conversation *t, const mrt_packet *request) {
  static const uint8_t zeros[64];
  if (t->connection.fd < 0) return;
  SD_FUZZ_STEP("send %s with %zu values", mrt_rpc_code_name(request->code), request->count);
  mrt_packet_encode(&t->connection.out, t->dialect, request);
  uint64_t payload_size = mrt_packet_payload_size(request);
  if (payload_size <= sizeof zeros) t->connection.payload = (sd_bytes){zeros, payload_size};
  mrt_wire_value values[3];
  mrt_packet reply;
  sd_error err;
  sd_status status = mrt_connection_flush(&t->connection, SD_NO_DEADLINE, &err);
  if (status == SD_OK && request->code == MRT_RPC_NONE) {
    t->names_dead_handle = false;
    return;
  }
  if (status == SD_OK)
    status = receive_reply(t, &(mrt_decoding){t->dialect, 1 << 16, values, SD_COUNT(values)},
                           &reply, &err);
  SD_FUZZ_REQUIRE(status == SD_OK || status == SD_CLOSED, "protocol-error",
                  "no proper reply to %s: %s", mrt_rpc_code_name(request->code), err.message);
  if (status == SD_CLOSED) mrt_connection_close(&t->connection);
  else if (reply.code != MRT_RPC_EXCEPTION) note_success(t, request, &reply);
  t->names_dead_handle = false;
}

// Each system call with the kinds of argument that it takes.
static void call_system(void *state, sd_fuzz_input *input) {
  enum {
    I = MRT_WIRE_INT,
    H = MRT_WIRE_HANDLE,
    D = MRT_WIRE_DEVICE,
    T = MRT_WIRE_TENSOR,
    S = MRT_WIRE_STRING
  };
  static const uint8_t kinds[][VALUES_MAX] = {
      {S}, {H, I}, {D},    {D, I}, {D, I, I, MRT_WIRE_DTYPE}, {D, H}, {D, H}, {T, T, H}, {T, S},
      {D}, {D, H}, {D, H}, {D}};
  conversation *t = state;
  size_t index = sd_fuzz_below(input, SD_COUNT(kinds));
  mrt_wire_value values[VALUES_MAX];
  mrt_packet request = {(mrt_rpc_code)(MRT_RPC_GET_FUNCTION + index), .values = values};
  for (; request.count < VALUES_MAX && kinds[index][request.count]; request.count++)
    values[request.count] = pick_value(t, kinds[index][request.count], input);
  if (request.code == MRT_RPC_FREE_HANDLE && t->dialect == MRT_DIALECT_CURRENT) request.count = 1;
  send_request(t, &request);
}

static void send_values(conversation *t, mrt_packet request, sd_fuzz_input *input) {
  mrt_wire_value values[VALUES_MAX];
  request.values = values;
  request.count = sd_fuzz_below(input, VALUES_MAX);
  for (size_t i = 0; i < request.count; i++)
    values[i] = pick_value(t, (mrt_wire_kind)sd_fuzz_below(input, MRT_WIRE_OBJECT + 1), input);
  send_request(t, &request);
}

static void call_function(void *state, sd_fuzz_input *input) {
  send_values(state, (mrt_packet){MRT_RPC_CALL, pick_handle(state, input)}, input);
}

static void look_up_and_call(void *state, sd_fuzz_input *input) {
  mrt_wire_value name = pick_value(state, MRT_WIRE_STRING, input);
  send_request(state, &(mrt_packet){MRT_RPC_GET_FUNCTION, .values = &name, .count = 1});
  send_values(state, (mrt_packet){MRT_RPC_CALL, pick_handle(state, &(sd_fuzz_input){0})}, input);
}

static void copy(void *state, sd_fuzz_input *input) {
  mrt_packet request = {sd_fuzz_flag(input) ? MRT_RPC_COPY_TO_REMOTE : MRT_RPC_COPY_FROM_REMOTE};
  request.tensor = pick_tensor(state, input);
  request.copy_size = (uint64_t)pick_integer(input) & INT64_MAX;
  send_request(state, &request);
}

static void send_anything(void *state, sd_fuzz_input *input) {
  mrt_packet request = {(mrt_rpc_code)sd_fuzz_below(input, MRT_RPC_CODE_COUNT)};
  request.version = sd_bytes_of(sd_fuzz_flag(input) ? "0.7.0" : MRT_RPC_VERSION);
  send_values(state, request, input);
}

static void send_greeting(conversation *t) {
  sd_error err;
  mrt_greeting_encode(&t->connection.out, "client", FARM_KEY, 0);
  SD_FUZZ_REQUIRE_OK(mrt_connection_flush(&t->connection, SD_NO_DEADLINE, &err), &err);
  mrt_greeting theirs;
  SD_FUZZ_REQUIRE_OK(mrt_receive_greeting(&t->connection, SD_NO_DEADLINE, &theirs, &err), &err);
  mrt_connection_consume(&t->connection, theirs.size);
}

static void call_server(conversation *t) {
  farm_start(&t->farm, FARM_DIRECT);
  sd_address server = farm_address(FARM_DIRECT);
  sd_error err;
  SD_FUZZ_REQUIRE_OK(
      mrt_connection_open(&t->connection, t->farm.transport, &server, SD_NO_DEADLINE, &err), &err);
}

// Plays TVM's proxy, which the server dials, and which comes up late.
static void await_server(conversation *t) {
  const mrt_transport *transport = t->connection.transport = t->farm.transport;
  t->farm.options.through_proxy = true;
  farm_start(&t->farm, FARM_DIRECT);
  mrt_world_run(t->farm.world, 0);
  sd_address proxy = farm_address(FARM_DIRECT);
  int listener = -1;
  sd_error err;
  SD_FUZZ_REQUIRE_OK(transport->listen(transport, &proxy, &listener, &err), &err);
  SD_FUZZ_REQUIRE_OK(transport->wait(transport, listener, POLLIN, SD_NO_DEADLINE, &err), &err);
  SD_FUZZ_REQUIRE_OK(transport->accept(transport, listener, &t->connection.fd, NULL, &err), &err);
  transport->close(transport, listener);
}

static void run(sd_fuzz_input *input) {
  static const sd_fuzz_operation operations[] = {call_system,      call_system, call_function,
                                                 look_up_and_call, copy,        send_anything};
  static const sd_fuzz_program program = {operations, SD_COUNT(operations), .steps_max = 16};
  uint8_t bits = sd_fuzz_byte(input);
  conversation t = {farm_new(), .dialect = bits & 1 ? MRT_DIALECT_LEGACY : MRT_DIALECT_CURRENT};
  t.farm.options.dialect = t.dialect;
  t.farm.options.idle_timeout_s = bits & 2 ? 60 : 0;
  if ((bits & 28) == 28) await_server(&t);
  else call_server(&t);
  send_greeting(&t);
  if (bits < 240) {
    send_request(&t, &(mrt_packet){MRT_RPC_INIT_SERVER, .version = sd_bytes_of(MRT_RPC_VERSION)});
    mrt_wire_value name = MRT_WIRE_STRING_OF(""); // shows the dialect before any nonsense does
    send_request(&t, &(mrt_packet){MRT_RPC_GET_FUNCTION, .values = &name, .count = 1});
    SD_FUZZ_REQUIRE(t.connection.fd >= 0, "protocol-error", "the server hung up on a proper start");
    sd_fuzz_run_program(&program, &t, input);
  } else {
    sd_bytes two = sd_fuzz_take(input, 2); // a code and a version, with no values
    send_anything(&t, &(sd_fuzz_input){two.data, two.size});
  }
  if (bits & 2) mrt_world_run(t.farm.world, 61);
  mrt_connection_close(&t.connection);
  if (t.farm.options.through_proxy) { // a fresh client needs a server that listens
    t.farm.options.through_proxy = false;
    farm_start(&t.farm, FARM_DIRECT);
  }
  farm_finish(&t.farm);
}

SD_FUZZ_TARGET(.summary =
                   "one server, and requests in any order with stale handles and wrong arguments",
               .is_sequence = true, .input_bytes_max = 64, .set_up = farm_set_up, .run = run);
