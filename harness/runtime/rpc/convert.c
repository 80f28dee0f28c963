#include "runtime/rpc/convert.h"

#include "runtime/object/containers.h"

bool mrt_plain_to_wire(mrt_value value, mrt_dialect dialect, mrt_wire_value *out) {
  const char *text = mrt_value_text(value);
  out->alias = 0;
  switch (value.kind) {
  case MRT_NULL: out->kind = MRT_WIRE_NULL; return true;
  case MRT_INT:
  case MRT_BOOL:
    // Releases before 0.18 cannot parse a bool, and the later ones take an int for it.
    out->kind =
        value.kind == MRT_BOOL && dialect == MRT_DIALECT_CURRENT ? MRT_WIRE_BOOL : MRT_WIRE_INT;
    out->integer = value.integer;
    return true;
  case MRT_FLOAT: *out = (mrt_wire_value){MRT_WIRE_FLOAT, .real = value.real}; return true;
  case MRT_HANDLE: *out = (mrt_wire_value)MRT_WIRE_HANDLE_OF((uintptr_t)value.handle); return true;
  case MRT_DTYPE: *out = (mrt_wire_value){MRT_WIRE_DTYPE, .dtype = value.dtype}; return true;
  case MRT_DEVICE: *out = (mrt_wire_value)MRT_WIRE_DEVICE_OF(value.device); return true;
  default: break;
  }
  out->kind = text ? MRT_WIRE_STRING : MRT_WIRE_BYTES;
  if (text) out->bytes = sd_bytes_of(text);
  return text || mrt_value_bytes(value, &out->bytes);
}

sd_status mrt_plain_from_wire(const mrt_wire_value *value, mrt_value *out, sd_error *err) {
  *out = mrt_null_value();
  switch (value->kind) {
  case MRT_WIRE_NULL: break;
  case MRT_WIRE_INT: *out = mrt_int_value(value->integer); break;
  case MRT_WIRE_BOOL: *out = mrt_bool_value(value->integer != 0); break;
  case MRT_WIRE_FLOAT: *out = mrt_float_value(value->real); break;
  case MRT_WIRE_HANDLE:
    *out = (mrt_value){MRT_HANDLE, .handle = (void *)(uintptr_t)value->handle};
    break;
  case MRT_WIRE_DTYPE: *out = (mrt_value){MRT_DTYPE, .dtype = value->dtype}; break;
  case MRT_WIRE_DEVICE: *out = (mrt_value){MRT_DEVICE, .device = value->device}; break;
  case MRT_WIRE_BYTES: *out = mrt_bytes_value(value->bytes); break;
  case MRT_WIRE_STRING:
    *out = mrt_object_value(mrt_string_new((const char *)value->bytes.data, value->bytes.size));
    if (out->kind == MRT_NULL) return sd_fail(err, SD_NO_MEMORY, "out of memory for a string");
    break;
  default: return sd_fail(err, SD_PROTOCOL, "an object came where a plain value belongs");
  }
  return SD_OK;
}

sd_status mrt_describe_tensor(uint64_t data, DLDevice device, mrt_layout layout,
                              mrt_wire_tensor *out, sd_error *err) {
  if (layout.ndim > MRT_WIRE_DIMENSIONS_MAX)
    return sd_fail(err, SD_LIMIT, "a remote tensor of %d dimensions is over the limit of %d",
                   layout.ndim, MRT_WIRE_DIMENSIONS_MAX);
  *out = (mrt_wire_tensor){data, device, layout.dtype, layout.ndim};
  for (int i = 0; i < layout.ndim; i++) out->shape[i] = layout.shape[i];
  return SD_OK;
}
