// session.h: the probe's own RPC client, which can stop or stumble at any byte, as mrt's must not.
//
// Calls block as the link allows. An Exception is SD_FAILED, and the session goes on; the
// session's expiry and a Shutdown are SD_CLOSED. What a reply borrows lasts until the next call.
#pragma once

#include "base/memory.h"
#include "probe/client/link.h"
#include "runtime/wire/result.h"

typedef struct sd_session {
  sd_link link; // counts packets: InitServer is the first
  mrt_dialect dialect;
  const char *request_name;         // of the latest request
  SD_LIST(mrt_wire_result) handles; // what sd_session_finish frees
  SD_LIST(mrt_wire_tensor) tensors;
  mrt_wire_value reply_values[3];
  size_t reply_size; // of the reply at the start of link.in
} sd_session;

#define SD_SESSION_CLOSED ((sd_session){.link = SD_LINK_CLOSED})
// Leaves without a word, as a killed client does.
void sd_session_abandon(sd_session *session);
#define SD_AUTO_SESSION SD_CLEANUP(sd_session_abandon) sd_session

// Connects and sends the greeting. A `timeout_s` of 0 asks for none.
SD_MUST_USE sd_status sd_session_knock(sd_session *session, const sd_address *address,
                                       const char *key, double timeout_s, sd_error *err);
// Waits for the answer to the greeting. SD_DENIED if it is a refusal.
SD_MUST_USE sd_status sd_session_await_welcome(sd_session *session, sd_error *err);
// Sends InitServer, and learns the dialect.
SD_MUST_USE sd_status sd_session_init(sd_session *session, const char *version, sd_error *err);
// Frees everything that is still held, sends Shutdown and closes.
SD_MUST_USE sd_status sd_session_finish(sd_session *session, sd_error *err);

SD_MUST_USE sd_status sd_session_send(sd_session *session, const mrt_packet *request,
                                      sd_bytes payload, sd_error *err);
// Receives a packet with the `expected` code, up to its payload.
SD_MUST_USE sd_status sd_session_receive(sd_session *session, mrt_rpc_code expected,
                                         mrt_packet *reply, sd_error *err);
SD_MUST_USE sd_status sd_session_system(sd_session *session, mrt_rpc_code code,
                                        const mrt_wire_value *arguments, size_t count,
                                        mrt_wire_value *result, sd_error *err);
// A system call that takes a device and a stream.
SD_MUST_USE sd_status sd_session_on_stream(sd_session *session, mrt_rpc_code code, DLDevice device,
                                           uint64_t stream, sd_error *err);
SD_MUST_USE sd_status sd_session_new_stream(sd_session *session, DLDevice device, uint64_t *stream,
                                            sd_error *err);

// SD_FAILED if the server has no such function.
SD_MUST_USE sd_status sd_session_find(sd_session *session, const char *name, uint64_t *function,
                                      sd_error *err);
// SD_PROTOCOL unless the result is of the `expected` kind; MRT_WIRE_NULL takes any.
SD_MUST_USE sd_status sd_session_call(sd_session *session, uint64_t function,
                                      const mrt_wire_value *arguments, size_t count,
                                      mrt_wire_kind expected, mrt_wire_value *result,
                                      sd_error *err);

// A uint32 tensor of one dimension and `size` bytes.
SD_MUST_USE sd_status sd_session_allocate(sd_session *session, DLDevice device, size_t size,
                                          mrt_wire_tensor *out, sd_error *err);
SD_MUST_USE sd_status sd_session_free(sd_session *session, const mrt_wire_tensor *tensor,
                                      sd_error *err);
SD_MUST_USE sd_status sd_session_write(sd_session *session, const mrt_wire_tensor *tensor,
                                       sd_bytes bytes, sd_error *err);
// Reading is in two steps. After a failure of the second, *bytes is as much as arrived.
SD_MUST_USE sd_status sd_session_ask_to_read(sd_session *session, const mrt_wire_tensor *tensor,
                                             sd_error *err);
SD_MUST_USE sd_status sd_session_read(sd_session *session, size_t size, sd_bytes *bytes,
                                      sd_error *err);
