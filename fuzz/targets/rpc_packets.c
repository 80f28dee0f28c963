// Links: mrt
#include "fuzz/support/target.h"
#include "runtime/wire/result.h"

static mrt_wire_value values[MRT_WIRE_VALUES_MAX], values_again[MRT_WIRE_VALUES_MAX];

static bool has_padding(const mrt_packet *packet) {
  for (size_t i = 0; i < packet->count; i++)
    if (packet->values[i].kind == MRT_WIRE_DTYPE) return true;
  return false;
}

// Only the padding of a dtype may differ.
static void check_round_trip(sd_bytes original, mrt_dialect dialect, const mrt_packet *packet,
                             sd_buffer *out) {
  sd_buffer_clear(out);
  mrt_packet_encode(out, dialect, packet);
  SD_FUZZ_REQUIRE(out->size == original.size &&
                      (has_padding(packet) || memcmp(out->data, original.data, out->size) == 0),
                  "wrong-result", "a %s is written differently from how it was read",
                  mrt_rpc_code_name(packet->code));
}

static void check_truncated(sd_bytes whole, mrt_dialect dialect, size_t count) {
  mrt_decoding how = {dialect, 1 << 16, values_again, SD_COUNT(values_again)};
  sd_bytes cut = {whole.data, whole.size - 1};
  mrt_packet packet;
  size_t consumed = 0;
  sd_error err;
  SD_FUZZ_REQUIRE(mrt_packet_decode(cut, &how, &packet, &consumed, &err) == SD_NEED_MORE,
                  "wrong-result", "a packet without its last byte is not awaited");
  if (count == 0) return;
  SD_FUZZ_REQUIRE(mrt_packet_peek(cut, &how, &packet, &err) == SD_OK && packet.count < count,
                  "wrong-result", "a look at a cut packet finds all of its values");
}

// TVM's own numbers, since a client and a server that share a wrong one would still agree.
static void check_tag(const mrt_packet *reply, mrt_wire_kind kind, mrt_dialect dialect) {
  static const int64_t tags[MRT_WIRE_OBJECT + 1][2] = {
      [MRT_WIRE_TENSOR] = {70, 13}, [MRT_WIRE_STRING] = {65, 11},   [MRT_WIRE_BYTES] = {66, 12},
      [MRT_WIRE_MODULE] = {73, 9},  [MRT_WIRE_FUNCTION] = {68, 10}, [MRT_WIRE_OBJECT] = {64, 8}};
  int64_t tag = tags[kind][dialect == MRT_DIALECT_LEGACY];
  SD_FUZZ_REQUIRE(!tag || reply->values[0].integer == tag, "protocol-error",
                  "a result has another tag than TVM gives its kind");
}

static void check_result(const mrt_packet *reply, mrt_dialect dialect, sd_buffer *out) {
  mrt_wire_result result, again;
  sd_error err;
  if (mrt_result_decode(reply, dialect, &result, &err) != SD_OK) return;
  sd_buffer_clear(out);
  mrt_result_encode(out, dialect, &result);
  mrt_decoding how = {dialect, 1 << 16, values_again, SD_COUNT(values_again)};
  mrt_packet packet;
  size_t consumed = 0;
  SD_FUZZ_REQUIRE_OK(mrt_packet_decode(sd_buffer_bytes(out), &how, &packet, &consumed, &err), &err);
  SD_FUZZ_REQUIRE_OK(mrt_result_decode(&packet, dialect, &again, &err), &err);
  SD_FUZZ_REQUIRE(again.value.kind == result.value.kind && again.owner == result.owner,
                  "wrong-result", "a result changed its kind or its owner on the way");
  check_tag(&packet, result.value.kind, dialect);
}

static void read_as(mrt_dialect dialect, sd_fuzz_input *input) {
  mrt_decoding how = {dialect, 1 << 16, values, SD_COUNT(values)};
  SD_AUTO_BUFFER out = {0};
  mrt_packet packet;
  sd_error err;
  for (size_t consumed = 0; mrt_packet_decode((sd_bytes){input->data, input->size}, &how, &packet,
                                              &consumed, &err) == SD_OK;) {
    sd_bytes bytes = sd_fuzz_take(input, consumed);
    SD_FUZZ_STEP("%s of %zu bytes", mrt_rpc_code_name(packet.code), consumed);
    check_round_trip(bytes, dialect, &packet, &out);
    check_truncated(bytes, dialect, packet.count);
    if (packet.code == MRT_RPC_RETURN) check_result(&packet, dialect, &out);
    mrt_dialect told = dialect;
    if (packet.code >= MRT_RPC_GET_FUNCTION &&
        mrt_packet_check_arguments(&packet, dialect, &err) == SD_OK)
      mrt_dialect_of_request(bytes, &told);
    SD_FUZZ_REQUIRE(told == dialect, "wrong-result",
                    "a valid request is taken for the other dialect");
    uint64_t size = 0;
    if (mrt_wire_tensor_size(&packet.tensor, dialect, &size, &err) != SD_OK) return;
    sd_fuzz_take(input, mrt_packet_payload_size(&packet));
  }
}

// The input is one direction of a session, after the greeting.
static void run(sd_fuzz_input *input) {
  sd_fuzz_input same = *input;
  read_as(MRT_DIALECT_CURRENT, input);
  read_as(MRT_DIALECT_LEGACY, &same);
}

SD_FUZZ_TARGET(.summary = "RPC packets of both dialects, read and written back",
               .input_bytes_max = 400, .run = run);
