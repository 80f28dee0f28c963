#include "runtime/wire/sequence.h"

#include <assert.h>

enum { BOXED_STRING = 65, BOXED_BYTES = 66, CURRENT_OBJECT = 115, LEGACY_OBJECT = 9 };

static const int32_t usual_tags[][2] = {
    [MRT_WIRE_NULL] = {0, 4},
    [MRT_WIRE_INT] = {1, 0},
    [MRT_WIRE_BOOL] = {2, 15},
    [MRT_WIRE_FLOAT] = {3, 2},
    [MRT_WIRE_HANDLE] = {4, 3},
    [MRT_WIRE_DTYPE] = {5, 5},
    [MRT_WIRE_DEVICE] = {6, 6},
    [MRT_WIRE_TENSOR] = {7, 7},
    [MRT_WIRE_STRING] = {8, 11},
    [MRT_WIRE_BYTES] = {9, 12},
    [MRT_WIRE_MODULE] = {73, 9},
    [MRT_WIRE_FUNCTION] = {68, 10},
    [MRT_WIRE_OBJECT] = {CURRENT_OBJECT, 8},
};

static const struct {
  mrt_dialect dialect;
  int32_t tag;
  mrt_wire_kind kind;
} aliases[] = {
    {MRT_DIALECT_CURRENT, BOXED_STRING, MRT_WIRE_STRING},
    {MRT_DIALECT_CURRENT, BOXED_BYTES, MRT_WIRE_BYTES},
    {MRT_DIALECT_CURRENT, 11, MRT_WIRE_STRING}, // short, but boxed like the long form
    {MRT_DIALECT_CURRENT, 12, MRT_WIRE_BYTES},
    {MRT_DIALECT_LEGACY, 1, MRT_WIRE_INT}, // unsigned
};

int32_t mrt_wire_tag(mrt_wire_kind kind, mrt_dialect dialect) { return usual_tags[kind][dialect]; }

bool mrt_wire_kind_of_tag(int64_t tag, mrt_dialect dialect, mrt_wire_kind *kind) {
  for (size_t i = 0; i < SD_COUNT(usual_tags); i++) {
    *kind = (mrt_wire_kind)i;
    if (usual_tags[i][dialect] == tag) return true;
  }
  for (size_t i = 0; i < SD_COUNT(aliases); i++) {
    *kind = aliases[i].kind;
    if (aliases[i].dialect == dialect && aliases[i].tag == tag) return true;
  }
  return false;
}

// The type number that precedes the payload of a boxed value, or 0 for a plain one.
static uint32_t box_of(const mrt_wire_value *value, mrt_dialect dialect) {
  if (value->kind == MRT_WIRE_OBJECT)
    return dialect == MRT_DIALECT_LEGACY ? LEGACY_OBJECT : CURRENT_OBJECT;
  if (dialect == MRT_DIALECT_LEGACY || !value->alias) return 0;
  return value->kind == MRT_WIRE_STRING ? BOXED_STRING : BOXED_BYTES;
}

static DLDevice take_device(wire_cursor *in) {
  DLDeviceType type = (DLDeviceType)wire_take32(in);
  return (DLDevice){type, (int32_t)wire_take32(in)};
}

static void put_device(sd_buffer *out, DLDevice device) {
  wire_put32(out, (uint32_t)device.device_type);
  wire_put32(out, (uint32_t)device.device_id);
}

static DLDataType unpack_dtype(uint64_t bits) {
  return (DLDataType){(uint8_t)bits, (uint8_t)(bits >> 8), (uint16_t)(bits >> 16)};
}

static uint32_t pack_dtype(DLDataType dtype) {
  return dtype.code | (uint32_t)dtype.bits << 8 | (uint32_t)dtype.lanes << 16;
}

sd_status mrt_wire_take_tensor(wire_cursor *in, mrt_wire_tensor *out, sd_error *err) {
  out->data = wire_take64(in);
  out->device = take_device(in);
  uint32_t ndim = wire_take32(in);
  if (ndim > MRT_WIRE_DIMENSIONS_MAX)
    return sd_fail(err, SD_LIMIT, "a tensor of %u dimensions is over the limit of %d", ndim,
                   MRT_WIRE_DIMENSIONS_MAX);
  out->ndim = (int)ndim;
  out->dtype = unpack_dtype(wire_take32(in));
  for (uint32_t i = 0; i < ndim; i++) out->shape[i] = (int64_t)wire_take64(in);
  out->byte_offset = wire_take64(in);
  return SD_OK;
}

void mrt_wire_put_tensor(sd_buffer *out, const mrt_wire_tensor *tensor) {
  assert(tensor->ndim <= MRT_WIRE_DIMENSIONS_MAX);
  wire_put64(out, tensor->data);
  put_device(out, tensor->device);
  wire_put32(out, (uint32_t)tensor->ndim);
  wire_put32(out, pack_dtype(tensor->dtype));
  for (int i = 0; i < tensor->ndim; i++) wire_put64(out, (uint64_t)tensor->shape[i]);
  wire_put64(out, tensor->byte_offset);
}

static sd_status take_value(wire_cursor *in, int32_t tag, mrt_dialect dialect, mrt_wire_value *out,
                            sd_error *err) {
  if (!mrt_wire_kind_of_tag(tag, dialect, &out->kind))
    return sd_fail(err, SD_PROTOCOL, "the %s dialect has no value with tag %d",
                   mrt_dialect_name(dialect), tag);
  out->alias = tag == mrt_wire_tag(out->kind, dialect) ? 0 : tag;
  uint32_t box = box_of(out, dialect);
  if (box && wire_take32(in) != box)
    return sd_fail(err, SD_PROTOCOL, "a boxed value with tag %d holds another type", tag);
  switch (out->kind) {
  case MRT_WIRE_NULL: out->handle = 0; break;
  case MRT_WIRE_DTYPE: out->dtype = unpack_dtype(wire_take64(in)); break;
  case MRT_WIRE_DEVICE: out->device = take_device(in); break;
  case MRT_WIRE_TENSOR: return mrt_wire_take_tensor(in, &out->tensor, err);
  case MRT_WIRE_STRING:
  case MRT_WIRE_BYTES: out->bytes = wire_take_blob(in); break;
  default: out->handle = wire_take64(in); // numbers share these eight bytes
  }
  return SD_OK;
}

static void put_payload(sd_buffer *out, mrt_dialect dialect, const mrt_wire_value *value) {
  uint32_t box = box_of(value, dialect);
  if (box) wire_put32(out, box);
  switch (value->kind) {
  case MRT_WIRE_NULL: break;
  case MRT_WIRE_DTYPE: wire_put64(out, pack_dtype(value->dtype)); break;
  case MRT_WIRE_DEVICE: put_device(out, value->device); break;
  case MRT_WIRE_TENSOR: mrt_wire_put_tensor(out, &value->tensor); break;
  case MRT_WIRE_STRING:
  case MRT_WIRE_BYTES: wire_put_blob(out, value->bytes); break;
  default: wire_put64(out, value->handle);
  }
}

sd_status mrt_wire_take_values(wire_cursor *in, mrt_dialect dialect, mrt_wire_value *values,
                               size_t capacity, size_t *count, sd_error *err) {
  uint32_t claimed = wire_take32(in);
  if (claimed > capacity)
    return sd_fail(err, SD_LIMIT, "%u values are over the limit of %zu", claimed, capacity);
  wire_cursor legacy_tags = {0}, *tags = in;
  if (dialect == MRT_DIALECT_LEGACY) {
    legacy_tags.rest = wire_take(in, 4 * (uint64_t)claimed);
    tags = &legacy_tags;
  }
  for (*count = 0; *count < claimed; ++*count) {
    sd_status status = take_value(in, (int32_t)wire_take32(tags), dialect, &values[*count], err);
    if (in->overrun) break;
    SD_TRY(status);
  }
  return SD_OK;
}

static void put_tag(sd_buffer *out, mrt_dialect dialect, const mrt_wire_value *value) {
  wire_put32(out, (uint32_t)(value->alias ? value->alias : mrt_wire_tag(value->kind, dialect)));
}

void mrt_wire_put_values(sd_buffer *out, mrt_dialect dialect, const mrt_wire_value *values,
                         size_t count) {
  wire_put32(out, (uint32_t)count);
  for (size_t i = 0; dialect == MRT_DIALECT_LEGACY && i < count; i++)
    put_tag(out, dialect, &values[i]);
  for (size_t i = 0; i < count; i++) {
    if (dialect == MRT_DIALECT_CURRENT) put_tag(out, dialect, &values[i]);
    put_payload(out, dialect, &values[i]);
  }
}
