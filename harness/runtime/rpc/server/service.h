// service.h: the server's side of one session, from the accepted greeting to the end.
#pragma once

#include <stdatomic.h>

#include "runtime/rpc/server/server.h"

typedef struct mrt_session_terms {
  sd_deadline deadline;
  uint64_t workdir_id;
  bool answer_greeting; // false behind a proxy, which has done so
} mrt_session_terms;

// What the server must know to tell a client why its session ended, even if the session's process
// was killed. It may lie in memory that the two processes share.
typedef struct mrt_session_state {
  atomic_bool between_replies; // so that a packet written now would not land inside another
  _Atomic mrt_dialect dialect;
} mrt_session_state;

typedef struct mrt_service mrt_service;

// Borrows `options` (with its defaults filled in), `fd` and `state` until it is closed.
SD_MUST_USE sd_status mrt_service_open(const mrt_server_options *options, int fd,
                                       const mrt_session_terms *terms, mrt_session_state *state,
                                       mrt_service **out, sd_error *err);
// Releases all that the client held, which waits for its streams. Accepts NULL.
void mrt_service_close(mrt_service *service);
SD_DEFINE_AUTO(mrt_service, mrt_service_close)

// Serves requests, and waits for the client until `patience` at most. SD_NEED_MORE while the
// session goes on, SD_OK when the client has left in good order, and else why it had to end.
SD_MUST_USE sd_status mrt_service_run(mrt_service *service, sd_deadline patience, sd_error *err);
void mrt_service_watch(const mrt_service *service, mrt_watches *watches);
