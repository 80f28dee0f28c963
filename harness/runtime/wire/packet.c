#include "runtime/wire/packet.h"

#include <inttypes.h>

#include "runtime/wire/sequence.h"

enum { CODE_END = MRT_PACKET_LENGTH_SIZE + 4, SYSTEM_ARGUMENTS_MAX = 4 };

// The arguments of a system call are letters; see `letters`.
static const struct {
  const char *name;
  const char *arguments;
} codes[MRT_RPC_CODE_COUNT] = {
    [MRT_RPC_NONE] = {"None"},
    [MRT_RPC_SHUTDOWN] = {"Shutdown"},
    [MRT_RPC_INIT_SERVER] = {"InitServer"},
    [MRT_RPC_CALL] = {"CallFunc"},
    [MRT_RPC_RETURN] = {"Return"},
    [MRT_RPC_EXCEPTION] = {"Exception"},
    [MRT_RPC_COPY_FROM_REMOTE] = {"CopyFromRemote"},
    [MRT_RPC_COPY_TO_REMOTE] = {"CopyToRemote"},
    [MRT_RPC_COPY_ACK] = {"CopyAck"},
    [MRT_RPC_GET_FUNCTION] = {"GetGlobalFunc", "s"},
    [MRT_RPC_FREE_HANDLE] = {"FreeHandle", "h"},
    [MRT_RPC_SET_DEVICE] = {"DevSetDevice", "d"},
    [MRT_RPC_GET_ATTRIBUTE] = {"DevGetAttr", "di"},
    [MRT_RPC_ALLOC_DATA] = {"DevAllocData", "diiy"},
    [MRT_RPC_FREE_DATA] = {"DevFreeData", "dh"},
    [MRT_RPC_SYNC_STREAM] = {"DevStreamSync", "dH"},
    [MRT_RPC_COPY_AMONG_REMOTE] = {"CopyAmongRemote", "ttH"},
    [MRT_RPC_ALLOC_TENSOR] = {"DevAllocDataWithScope", "tS"},
    [MRT_RPC_CREATE_STREAM] = {"DevCreateStream", "d"},
    [MRT_RPC_FREE_STREAM] = {"DevFreeStream", "dH"},
    [MRT_RPC_SET_STREAM] = {"DevSetStream", "dH"},
    [MRT_RPC_GET_STREAM] = {"DevGetCurrentStream", "d"},
};

// The letters that a value of each kind satisfies. A capital also takes null.
static const char *const letters[MRT_WIRE_OBJECT + 1] = {
    [MRT_WIRE_NULL] = "HS",  [MRT_WIRE_INT] = "i",    [MRT_WIRE_HANDLE] = "hH",
    [MRT_WIRE_DTYPE] = "y",  [MRT_WIRE_DEVICE] = "d", [MRT_WIRE_TENSOR] = "t",
    [MRT_WIRE_STRING] = "sS"};

const char *mrt_rpc_code_name(mrt_rpc_code code) {
  return (size_t)code < SD_COUNT(codes) ? codes[code].name : "unknown";
}

static bool is_copy(mrt_rpc_code code) {
  return code == MRT_RPC_COPY_FROM_REMOTE || code == MRT_RPC_COPY_TO_REMOTE;
}

static sd_status take_body(wire_cursor *body, const mrt_decoding *how, mrt_packet *out,
                           sd_error *err) {
  if (out->code == MRT_RPC_SHUTDOWN || out->code == MRT_RPC_COPY_ACK) return SD_OK;
  if (is_copy(out->code)) {
    SD_TRY(mrt_wire_take_tensor(body, &out->tensor, err));
    out->copy_size = wire_take64(body);
    return SD_OK;
  }
  if (out->code == MRT_RPC_INIT_SERVER) out->version = wire_take_blob(body);
  if (out->code == MRT_RPC_CALL) out->function = wire_take64(body);
  return mrt_wire_take_values(body, how->dialect, how->values, how->capacity, &out->count, err);
}

// `in` starts after the code, and `body_size` bytes of the packet lie there.
static sd_status decode_body(sd_bytes in, uint64_t body_size, const mrt_decoding *how,
                             mrt_packet *out, size_t *used, sd_error *err) {
  bool whole = in.size >= body_size;
  if (out->code != MRT_RPC_COPY_TO_REMOTE && out->code != MRT_RPC_COPY_ACK) {
    if (body_size > how->size_max)
      return sd_fail(err, SD_LIMIT, "%" PRIu64 " bytes are over the limit of %" PRIu64, body_size,
                     how->size_max);
    if (!whole) return SD_NEED_MORE;
  }
  if (out->code == MRT_RPC_COPY_ACK) out->copy_size = body_size;
  wire_cursor body = {{in.data, whole ? body_size : in.size}};
  SD_TRY(take_body(&body, how, out, err));
  if (body.overrun && !whole) return SD_NEED_MORE;
  *used = (size_t)(body.rest.data - in.data);
  if (body.overrun || body_size - *used != mrt_packet_payload_size(out))
    return sd_fail(err, SD_PROTOCOL, "its fields do not fill its %" PRIu64 " bytes", body_size);
  return SD_OK;
}

static sd_status read_code(sd_bytes in, mrt_packet *out, sd_error *err) {
  uint32_t code = sd_load_le32(in.data + MRT_PACKET_LENGTH_SIZE);
  if (code == MRT_RPC_NONE || code >= MRT_RPC_CODE_COUNT)
    return sd_fail(err, SD_PROTOCOL, "a packet has the unknown code %u", code);
  out->code = (mrt_rpc_code)code;
  return SD_OK;
}

sd_status mrt_packet_peek(sd_bytes in, const mrt_decoding *how, mrt_packet *out, sd_error *err) {
  if (in.size < CODE_END) return SD_NEED_MORE;
  *out = (mrt_packet){.values = how->values};
  SD_TRY(read_code(in, out, err));
  return take_body(&(wire_cursor){{in.data + CODE_END, in.size - CODE_END}}, how, out, err);
}

sd_status mrt_packet_decode(sd_bytes in, const mrt_decoding *how, mrt_packet *out, size_t *consumed,
                            sd_error *err) {
  if (in.size < MRT_PACKET_LENGTH_SIZE) return SD_NEED_MORE;
  *out = (mrt_packet){.values = how->values};
  *consumed = MRT_PACKET_LENGTH_SIZE;
  uint64_t length = sd_load_le64(in.data);
  if (length == 0) return SD_OK;
  if (length < 4) return sd_fail(err, SD_PROTOCOL, "a packet is too short to hold a code");
  if (in.size < CODE_END) return SD_NEED_MORE;
  SD_TRY(read_code(in, out, err));
  size_t used = 0;
  sd_bytes rest = {in.data + CODE_END, in.size - CODE_END};
  sd_status status = decode_body(rest, length - 4, how, out, &used, err);
  *consumed = CODE_END + used;
  if (status == SD_OK || status == SD_NEED_MORE) return status;
  return sd_wrap(err, "packet %s", codes[out->code].name);
}

static void put_body(sd_buffer *out, mrt_dialect dialect, const mrt_packet *packet) {
  wire_put32(out, packet->code);
  if (packet->code == MRT_RPC_SHUTDOWN || packet->code == MRT_RPC_COPY_ACK) return;
  if (is_copy(packet->code)) {
    mrt_wire_put_tensor(out, &packet->tensor);
    wire_put64(out, packet->copy_size);
    return;
  }
  if (packet->code == MRT_RPC_INIT_SERVER) wire_put_blob(out, packet->version);
  if (packet->code == MRT_RPC_CALL) wire_put64(out, packet->function);
  mrt_wire_put_values(out, dialect, packet->values, packet->count);
}

void mrt_packet_encode(sd_buffer *out, mrt_dialect dialect, const mrt_packet *packet) {
  size_t start = out->size;
  wire_put64(out, 0);
  if (packet->code != MRT_RPC_NONE) put_body(out, dialect, packet);
  if (out->failed) return;
  uint64_t length = out->size - start - MRT_PACKET_LENGTH_SIZE;
  sd_store_le64(out->data + start, length + mrt_packet_payload_size(packet));
}

void mrt_exception_encode(sd_buffer *out, mrt_dialect dialect, const char *text) {
  mrt_wire_value message = MRT_WIRE_STRING_OF(text);
  mrt_packet_encode(out, dialect, &(mrt_packet){MRT_RPC_EXCEPTION, .values = &message, .count = 1});
}

sd_status mrt_packet_check_arguments(const mrt_packet *packet, mrt_dialect dialect, sd_error *err) {
  const char *wanted = codes[packet->code].arguments;
  if (!wanted) return SD_OK;
  if (packet->code == MRT_RPC_FREE_HANDLE && dialect == MRT_DIALECT_LEGACY) wanted = "hi";
  bool fits = packet->count == strlen(wanted);
  for (size_t i = 0; fits && i < packet->count; i++) {
    const char *satisfied = letters[packet->values[i].kind];
    // No client sends a legacy unsigned here, and a current DevGetAttr would read as one.
    bool is_unsigned = packet->values[i].kind == MRT_WIRE_INT && packet->values[i].alias;
    fits = satisfied && strchr(satisfied, wanted[i]) && !is_unsigned;
  }
  if (fits) return SD_OK;
  return sd_fail(err, SD_PROTOCOL, "%s has the wrong arguments for the %s dialect",
                 codes[packet->code].name, mrt_dialect_name(dialect));
}

// Whether `in` starts with a whole, well-formed packet of the dialect with few values.
static bool reads_as(sd_bytes in, mrt_dialect dialect, mrt_wire_value values[SYSTEM_ARGUMENTS_MAX],
                     mrt_packet *out) {
  mrt_decoding how = {dialect, UINT64_MAX, values, SYSTEM_ARGUMENTS_MAX};
  size_t consumed = 0;
  sd_error ignored;
  return mrt_packet_decode(in, &how, out, &consumed, &ignored) == SD_OK &&
         mrt_packet_check_arguments(out, dialect, &ignored) == SD_OK;
}

static bool is_request(sd_bytes in, mrt_dialect dialect) {
  mrt_wire_value values[SYSTEM_ARGUMENTS_MAX];
  mrt_packet packet;
  return reads_as(in, dialect, values, &packet);
}

static bool is_null_return(sd_bytes in, mrt_dialect dialect) {
  mrt_wire_value values[SYSTEM_ARGUMENTS_MAX];
  mrt_packet packet;
  return reads_as(in, dialect, values, &packet) && packet.code == MRT_RPC_RETURN &&
         packet.count == 1 && values[0].kind == MRT_WIRE_NULL;
}

static bool only_dialect(bool (*fits)(sd_bytes, mrt_dialect), sd_bytes in, mrt_dialect *out) {
  bool legacy = fits(in, MRT_DIALECT_LEGACY);
  if (legacy == fits(in, MRT_DIALECT_CURRENT)) return false;
  *out = legacy ? MRT_DIALECT_LEGACY : MRT_DIALECT_CURRENT;
  return true;
}

bool mrt_dialect_of_init_reply(sd_bytes packet, mrt_dialect *out) {
  return only_dialect(is_null_return, packet, out);
}

bool mrt_dialect_of_request(sd_bytes in, mrt_dialect *out) {
  return only_dialect(is_request, in, out);
}
