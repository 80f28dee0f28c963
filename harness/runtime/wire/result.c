#include "runtime/wire/result.h"

#include "runtime/wire/sequence.h"

// A result is announced by the tag of its owning form, which for some kinds no argument has.
static int32_t result_tag(mrt_wire_kind kind, mrt_dialect dialect) {
  static const int32_t current[MRT_WIRE_OBJECT + 1] = {[MRT_WIRE_TENSOR] = 70,
                                                       [MRT_WIRE_STRING] = 65,
                                                       [MRT_WIRE_BYTES] = 66,
                                                       [MRT_WIRE_OBJECT] = 64};
  if (dialect == MRT_DIALECT_LEGACY && kind == MRT_WIRE_TENSOR) return 13;
  if (dialect == MRT_DIALECT_CURRENT && current[kind]) return current[kind];
  return mrt_wire_tag(kind, dialect);
}

static bool travels_as_handle(mrt_wire_kind kind) {
  return kind == MRT_WIRE_MODULE || kind == MRT_WIRE_FUNCTION || kind == MRT_WIRE_OBJECT;
}

static mrt_wire_kind kind_of_handle(int64_t tag, mrt_dialect dialect) {
  mrt_wire_kind kind;
  if (mrt_wire_kind_of_tag(tag, dialect, &kind) && travels_as_handle(kind)) return kind;
  bool is_object = dialect == MRT_DIALECT_CURRENT && tag >= result_tag(MRT_WIRE_OBJECT, dialect);
  return is_object ? MRT_WIRE_OBJECT : MRT_WIRE_HANDLE;
}

static bool is_result(const mrt_wire_value *values, size_t count) {
  if (count < 2 || values[0].kind != MRT_WIRE_INT || travels_as_handle(values[1].kind))
    return false;
  if (values[1].kind != MRT_WIRE_TENSOR) return count == 2;
  return count == 3 && values[2].kind == MRT_WIRE_HANDLE;
}

sd_status mrt_result_decode(const mrt_packet *reply, mrt_dialect dialect, mrt_wire_result *out,
                            sd_error *err) {
  if (reply->code != MRT_RPC_RETURN || !is_result(reply->values, reply->count))
    return sd_fail(err, SD_PROTOCOL, "the reply to a call is not a tag and a result");
  *out = (mrt_wire_result){reply->values[1]};
  if (out->value.kind == MRT_WIRE_TENSOR) out->owner = reply->values[2].handle;
  if (out->value.kind != MRT_WIRE_HANDLE) return SD_OK;
  out->value.kind = kind_of_handle(reply->values[0].integer, dialect);
  if (out->value.kind != MRT_WIRE_HANDLE) out->owner = out->value.handle;
  return SD_OK;
}

void mrt_result_encode(sd_buffer *out, mrt_dialect dialect, const mrt_wire_result *result) {
  mrt_wire_kind kind = result->value.kind;
  mrt_wire_value values[] = {MRT_WIRE_INT_OF(result_tag(kind, dialect)), result->value,
                             MRT_WIRE_HANDLE_OF(result->owner)};
  if (travels_as_handle(kind)) values[1].kind = MRT_WIRE_HANDLE;
  size_t count = kind == MRT_WIRE_TENSOR ? 3 : 2;
  mrt_packet_encode(out, dialect, &(mrt_packet){MRT_RPC_RETURN, .values = values, .count = count});
}

void mrt_free_handle_encode(sd_buffer *out, mrt_dialect dialect, uint64_t handle,
                            mrt_wire_kind kind) {
  mrt_wire_value values[] = {MRT_WIRE_HANDLE_OF(handle),
                             MRT_WIRE_INT_OF(result_tag(kind, dialect))};
  size_t count = dialect == MRT_DIALECT_LEGACY ? 2 : 1;
  mrt_packet_encode(out, dialect,
                    &(mrt_packet){MRT_RPC_FREE_HANDLE, .values = values, .count = count});
}
