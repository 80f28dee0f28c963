#include <math.h>

#include "runtime/wire/handshake.h"
#include "runtime/wire/result.h"
#include "runtime/wire/tracker.h"
#include "testing/test.h"

// Little-endian fields, for the rows below.
#define W32(n) (uint8_t)(n), (uint8_t)((n) >> 8), (uint8_t)((n) >> 16), (uint8_t)((n) >> 24)
#define W64(n) W32(n), W32(0)
#define BYTES(...)                                                                                 \
  { (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}) }

SD_TEST(bad_packets_are_refused_before_their_bytes_are_awaited) {
  const struct {
    const char *name;
    sd_bytes in;
    sd_status want;
  } rows[] = {
      {"length cut short", BYTES(4, 0, 0), SD_NEED_MORE},
      {"empty packet", BYTES(W64(0)), SD_OK},
      {"no room for a code", BYTES(W64(3)), SD_PROTOCOL},
      {"unknown code", BYTES(W64(64), W32(22)), SD_PROTOCOL},
      {"at the limit", BYTES(W64(104), W32(MRT_RPC_CALL)), SD_NEED_MORE},
      {"over the limit", BYTES(W64(105), W32(MRT_RPC_CALL)), SD_LIMIT},
      {"a payload has no limit here", BYTES(W64(5000), W32(MRT_RPC_COPY_ACK)), SD_OK},
      {"bytes left over", BYTES(W64(5), W32(MRT_RPC_SHUTDOWN), 0), SD_PROTOCOL},
      {"too many values", BYTES(W64(8), W32(MRT_RPC_RETURN), W32(5)), SD_LIMIT},
      {"a value missing", BYTES(W64(8), W32(MRT_RPC_RETURN), W32(1)), SD_PROTOCOL},
      {"unknown tag", BYTES(W64(12), W32(MRT_RPC_RETURN), W32(1), W32(40)), SD_PROTOCOL},
      {"a string longer than its packet",
       BYTES(W64(20), W32(MRT_RPC_RETURN), W32(1), W32(8), W64(9)), SD_PROTOCOL},
      {"too many dimensions",
       BYTES(W64(9000), W32(MRT_RPC_COPY_TO_REMOTE), W64(1), W32(1), W32(0), W32(17)), SD_LIMIT},
      {"a copy whose sizes disagree",
       BYTES(W64(50), W32(MRT_RPC_COPY_TO_REMOTE), W64(1), W32(1), W32(0), W32(0), W32(0), W64(0),
             W64(7)),
       SD_PROTOCOL},
  };
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].name);
    mrt_wire_value values[4];
    mrt_decoding how = {MRT_DIALECT_CURRENT, 100, values, SD_COUNT(values)};
    mrt_packet packet;
    size_t consumed = 0;
    sd_error err;
    sd_expect_status(mrt_packet_decode(rows[i].in, &how, &packet, &consumed, &err), rows[i].want);
  }
}

SD_TEST(a_first_request_shows_its_dialect_unless_both_write_it_alike) {
  const mrt_wire_value device = MRT_WIRE_DEVICE_OF(((DLDevice){kDLCPU, 0}));
  const mrt_wire_value tensor = {MRT_WIRE_TENSOR, .tensor = {.device = device.device, .ndim = 1}};
  const struct {
    mrt_rpc_code code;
    size_t count;
    mrt_wire_value values[2];
    bool shows;
  } rows[] = {
      {MRT_RPC_GET_FUNCTION, 1, {MRT_WIRE_STRING_OF("name")}, true},
      {MRT_RPC_GET_FUNCTION, 1, {MRT_WIRE_STRING_OF("")}, true},
      {MRT_RPC_ALLOC_TENSOR, 2, {tensor, {MRT_WIRE_NULL}}, true},
      {MRT_RPC_ALLOC_TENSOR, 2, {tensor, MRT_WIRE_STRING_OF("global")}, true},
      {MRT_RPC_GET_ATTRIBUTE, 2, {device, MRT_WIRE_INT_OF(0)}, true},
      {MRT_RPC_SYNC_STREAM, 2, {device, MRT_WIRE_HANDLE_OF(0)}, true},
      {MRT_RPC_CREATE_STREAM, 1, {device}, false},
  };
  for (size_t i = 0; i < 2 * SD_COUNT(rows); i++) {
    mrt_dialect dialect = (mrt_dialect)(i % 2), told = dialect;
    mrt_packet packet = {rows[i / 2].code, .values = rows[i / 2].values,
                         .count = rows[i / 2].count};
    sd_test_row(mrt_rpc_code_name(packet.code));
    SD_AUTO_BUFFER out = {0};
    mrt_packet_encode(&out, dialect, &packet);
    sd_expect_int(mrt_dialect_of_request(sd_buffer_bytes(&out), &told), rows[i / 2].shows);
    sd_expect_int(told, dialect);
  }
}

SD_TEST(tensor_sizes_follow_the_dialect_and_never_wrap) {
  mrt_wire_tensor nibbles = {.dtype = {kDLInt, 4, 1}, .ndim = 2, .shape = {3, 3}};
  uint64_t size = 0;
  sd_error err;
  sd_expect_ok(mrt_wire_tensor_size(&nibbles, MRT_DIALECT_CURRENT, &size, &err), &err);
  sd_expect_int(size, 5);
  sd_expect_ok(mrt_wire_tensor_size(&nibbles, MRT_DIALECT_LEGACY, &size, &err), &err);
  sd_expect_int(size, 9);
  nibbles.shape[1] = INT64_C(1) << 62;
  sd_expect_status(mrt_wire_tensor_size(&nibbles, MRT_DIALECT_CURRENT, &size, &err), SD_LIMIT);
  nibbles.shape[1] = -1;
  sd_expect_status(mrt_wire_tensor_size(&nibbles, MRT_DIALECT_CURRENT, &size, &err), SD_INVALID);
}

SD_TEST(a_greeting_gives_its_key_and_timeout) {
  static const struct {
    const char *key;
    bool names_dev;
    double timeout_s;
  } rows[] = {{"client:dev", true, INFINITY},
              {" client:dev\t-x -timeout=0.5", true, 0.5},
              {"client:dev -timeout=soon", true, INFINITY},
              {"client:dev -timeout=-1", true, INFINITY},
              {"client:device -timeout=3", false, 3},
              {"server:dev", false, INFINITY},
              {"", false, INFINITY}};
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].key);
    mrt_greeting greeting = {MRT_RPC_MAGIC, sd_bytes_of(rows[i].key)};
    sd_expect_int(mrt_greeting_names(&greeting, "client", "dev"), rows[i].names_dev);
    sd_expect(mrt_greeting_timeout(&greeting) == rows[i].timeout_s);
  }
  mrt_greeting greeting;
  sd_error err;
  sd_expect_status(
      mrt_greeting_decode((sd_bytes)BYTES(W32(MRT_RPC_MAGIC), W32(1025)), &greeting, &err),
      SD_LIMIT);
  sd_expect_status(mrt_greeting_decode(sd_bytes_of("GET / HTTP/1.1"), &greeting, &err),
                   SD_PROTOCOL);
}

SD_TEST(tracker_requests_are_checked) {
  static const struct {
    const char *json;
    sd_status want;
  } rows[] = {{"[3, \"dev\", [9090, \"dev:0.5\"]]", SD_OK},
              {"[5, {\"key\": \"server:dev\"}]", SD_OK},
              {"[4, \"dev\", \"\", 0.5]", SD_OK},
              {"[3, \"dev\", [65536, \"dev:0.5\"], null]", SD_INVALID},
              {"[3, \"dev\", [1, \"k\"], 7]", SD_PROTOCOL},
              {"[4, \"dev\"]", SD_PROTOCOL},
              {"[8]", SD_PROTOCOL},
              {"{}", SD_PROTOCOL},
              {"[1", SD_PROTOCOL}};
  mrt_tracker_request request;
  size_t consumed = 0;
  sd_error err;
  for (size_t i = 0; i < SD_COUNT(rows); i++) {
    sd_test_row(rows[i].json);
    SD_AUTO_BUFFER message = {0};
    sd_buffer_printf(&message, "size%s", rows[i].json);
    sd_store_le32(message.data, (uint32_t)strlen(rows[i].json));
    sd_expect_status(
        mrt_tracker_request_decode(sd_buffer_bytes(&message), &request, &consumed, &err),
        rows[i].want);
  }
  sd_bytes too_long = BYTES(W32(MRT_TRACKER_MESSAGE_MAX + 1));
  sd_expect_status(mrt_tracker_request_decode(too_long, &request, &consumed, &err), SD_LIMIT);
}
