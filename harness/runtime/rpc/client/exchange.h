// exchange.h: one request and its reply, for the files of client/ alone.
#pragma once

#include "runtime/rpc/client/session.h"
#include "runtime/rpc/connection.h"
#include "runtime/wire/packet.h"

enum { MRT_REPLY_VALUES_MAX = 3 };

// A function that the session looked up for its own use. It is no object, which would keep the
// session alive.
typedef struct mrt_known_function {
  struct mrt_known_function *next;
  uint64_t handle;
  char name[];
} mrt_known_function;

struct mrt_session {
  mrt_object object;
  mrt_connection connection; // closed once the stream cannot be trusted
  sd_error closed_by;
  mrt_dialect dialect;
  bool knows_dialect;
  double release_timeout_s;
  mrt_known_function *known;
  mrt_wire_value reply_values[MRT_REPLY_VALUES_MAX];
};

// Closes the session because of `err`, and returns its status.
sd_status mrt_session_break(mrt_session *session, const sd_error *err);

// Sends what the connection's output holds and reads the reply, which must have the code
// `expected`. *reply is valid until the next exchange. The payload of a CopyAck is left for the
// caller.
SD_MUST_USE sd_status mrt_exchange(mrt_session *session, mrt_rpc_code expected,
                                   sd_deadline deadline, mrt_packet *reply, sd_error *err);

// A system call. *result, unless NULL, is valid until the next exchange.
SD_MUST_USE sd_status mrt_system_call(mrt_session *session, mrt_rpc_code code,
                                      const mrt_wire_value *args, size_t count,
                                      sd_deadline deadline, mrt_wire_value *result, sd_error *err);
// One that returns a handle.
SD_MUST_USE sd_status mrt_system_call_for_handle(mrt_session *session, mrt_rpc_code code,
                                                 const mrt_wire_value *args, size_t count,
                                                 sd_deadline deadline, uint64_t *handle,
                                                 sd_error *err);

// What the server handed out, and how it is given back.
typedef struct mrt_loan {
  uint64_t handle;
  mrt_rpc_code free_code; // MRT_RPC_FREE_HANDLE, MRT_RPC_FREE_DATA or MRT_RPC_FREE_STREAM
  mrt_wire_kind kind;     // for the first
  DLDevice device;        // for the other two
} mrt_loan;

// Nobody could act on a failure here: the server frees all that is left when the session ends.
void mrt_give_back(mrt_session *session, const mrt_loan *loan);
