// sequence.h: tensors and lists of values as bytes, for the files of wire/ alone.
#pragma once

#include "runtime/wire/cursor.h"
#include "runtime/wire/value.h"

// The usual tag of a kind.
int32_t mrt_wire_tag(mrt_wire_kind kind, mrt_dialect dialect);
// False for a tag that the dialect lacks.
bool mrt_wire_kind_of_tag(int64_t tag, mrt_dialect dialect, mrt_wire_kind *kind);

// Running out of bytes is left in the cursor, for the caller to report; *count then
// has the values that were whole.
SD_MUST_USE sd_status mrt_wire_take_tensor(wire_cursor *in, mrt_wire_tensor *out, sd_error *err);
SD_MUST_USE sd_status mrt_wire_take_values(wire_cursor *in, mrt_dialect dialect,
                                           mrt_wire_value *values, size_t capacity, size_t *count,
                                           sd_error *err);

void mrt_wire_put_tensor(sd_buffer *out, const mrt_wire_tensor *tensor);
void mrt_wire_put_values(sd_buffer *out, mrt_dialect dialect, const mrt_wire_value *values,
                         size_t count);
