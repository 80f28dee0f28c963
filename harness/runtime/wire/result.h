// result.h: the Return that answers a CallFunc, which wraps the function's one result.
#pragma once

#include "runtime/wire/packet.h"

typedef struct mrt_wire_result {
  mrt_wire_value value; // a module, function or other object has that kind, and its handle
  uint64_t owner;       // what FreeHandle must release: for a tensor, not its data; else 0
} mrt_wire_result;

// Unwraps a decoded Return. `out` borrows what the packet borrows.
SD_MUST_USE sd_status mrt_result_decode(const mrt_packet *reply, mrt_dialect dialect,
                                        mrt_wire_result *out, sd_error *err);
// Appends a whole Return packet. Only a tensor's `owner` is read.
void mrt_result_encode(sd_buffer *out, mrt_dialect dialect, const mrt_wire_result *result);

// Appends the FreeHandle packet for the owner of a result of this kind.
void mrt_free_handle_encode(sd_buffer *out, mrt_dialect dialect, uint64_t handle,
                            mrt_wire_kind kind);
