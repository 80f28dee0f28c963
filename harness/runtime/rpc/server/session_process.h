// session_process.h: the child in which sessions run, and how the server talks to it.
//
// The server fills in the terms and sends the client's descriptor over a socket pair. A child that
// stays for another session then sends one byte when it is done; any other just exits.
#pragma once

#include "runtime/rpc/server/service.h"

// In memory that both processes share.
typedef struct mrt_session_board {
  mrt_session_terms terms;
  mrt_session_state state;
  sd_error outcome; // its status is SD_NEED_MORE until the session has ended and been cleaned up
} mrt_session_board;

// Forks the child, which leads a process group and dies with the calling thread. The caller reaps
// *pid and closes *control.
SD_MUST_USE sd_status mrt_session_process_fork(const mrt_server_options *options,
                                               mrt_session_board *board, pid_t *pid, int *control,
                                               sd_error *err);
SD_MUST_USE sd_status mrt_session_process_send(int control, int fd, sd_error *err);
