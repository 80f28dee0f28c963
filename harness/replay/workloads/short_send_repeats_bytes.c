#include "replay/workloads/serving.h"

// A link with a small buffer, as a serial line or a USB tunnel has.
enum { ACCEPTED_MAX = 32 << 10 };

static sd_status send_in_part(const mrt_transport *self, int fd, const struct iovec *pieces,
                              size_t count, sd_deadline deadline, size_t *sent, sd_error *err) {
  struct iovec part = {pieces->iov_base,
                       pieces->iov_len < ACCEPTED_MAX ? pieces->iov_len : ACCEPTED_MAX};
  return mrt_sockets.send(self, fd, &part, 1, deadline, sent, err);
}

static sd_status run(const sd_arguments *arguments, sd_error *err) {
  mrt_transport narrow = mrt_sockets;
  narrow.send = send_in_part;
  mrt_server_options options = {serving_address(arguments), .transport = &narrow};
  if (options.address.port) return serve_here(&options, err);

  MRT_AUTO_DAEMON server = {0};
  SD_TRY(mrt_daemon_start_server(&options, &server, err));
  sd_deadline deadline = sd_deadline_in(60);
  MRT_AUTO mrt_session *session = NULL;
  SD_TRY(mrt_session_open(&server.address, &(mrt_session_options){.transport = &narrow}, deadline,
                          &session, err));
  return copy_there_and_back(session, MRT_CPU, 3 * ACCEPTED_MAX, deadline, err);
}

MRT_WORKLOAD("short-send-repeats-bytes",
             "An array goes to a server and back over a link that takes part of each write", run,
             serving_options)
