// daemon.h: runs a server or a tracker over TCP, in this process or in a child.
//
//   MRT_AUTO_DAEMON tracker = {0}, server = {0};
//   SD_TRY(mrt_daemon_start_tracker(&(mrt_tracker_options){0}, &tracker, err));
//   mrt_server_options options = {.key = "dev", .tracker = &tracker.address};
//   SD_TRY(mrt_daemon_start_server(&options, &server, err));
#pragma once

#include "runtime/rpc/server/server.h"
#include "runtime/rpc/tracker/tracker.h"

// Drives `machine` until SIGTERM, SIGINT or SIGHUP comes. It takes those over, and ignores SIGPIPE.
SD_MUST_USE sd_status mrt_serve(mrt_machine *machine, sd_error *err);
// Drives it until `stop_fd` is readable or hung up, and leaves signals alone.
SD_MUST_USE sd_status mrt_serve_until(mrt_machine *machine, int stop_fd, sd_error *err);

typedef struct mrt_daemon {
  pid_t pid; // 0 when there is none
  sd_address address;
} mrt_daemon;

// Each forks a child that has the caller's registered functions and none of its descriptors, and
// returns once that listens. The child stops when the calling thread ends.
SD_MUST_USE sd_status mrt_daemon_start_server(const mrt_server_options *options, mrt_daemon *out,
                                              sd_error *err);
SD_MUST_USE sd_status mrt_daemon_start_tracker(const mrt_tracker_options *options, mrt_daemon *out,
                                               sd_error *err);
// Asks the child to stop and waits for it; kills it if that takes ten seconds.
void mrt_daemon_stop(mrt_daemon *daemon);
#define MRT_AUTO_DAEMON SD_CLEANUP(mrt_daemon_stop) mrt_daemon
