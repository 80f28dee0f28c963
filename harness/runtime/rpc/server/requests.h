// requests.h: what a session's requests do: calls, and the system calls on handles and devices.
// Nothing here does I/O. A failure is the client's to hear of, and leaves the session usable.
#pragma once

#include "runtime/object/tensor.h"
#include "runtime/rpc/server/handles.h"
#include "runtime/rpc/server/workdir.h"
#include "runtime/wire/packet.h"

// All that one client holds on the server.
typedef struct mrt_holdings {
  mrt_handles handles;
  mrt_workdir *workdir;
  uint64_t tensor_max;
} mrt_holdings;

typedef struct mrt_request {
  const mrt_packet *packet; // with checked arguments
  mrt_dialect dialect;
  sd_deadline deadline; // on the real clock, as devices use it
} mrt_request;

// Runs a CallFunc or a system call. On success, appends its Return to `reply`.
SD_MUST_USE sd_status mrt_run_request(mrt_holdings *holdings, const mrt_request *request,
                                      sd_buffer *reply, sd_error *err);

// The memory that a descriptor names, borrowed; NULL, with `err` filled in, if it names none.
mrt_buffer *mrt_holdings_buffer(const mrt_holdings *holdings, const mrt_wire_tensor *tensor,
                                sd_error *err);

// Releases everything and resets the devices, so that the next client starts afresh.
SD_MUST_USE sd_status mrt_holdings_release(mrt_holdings *holdings, sd_error *err);
