// tracker.h: the tracker, which hands the tickets that servers offer to the clients that ask.
#pragma once

#include "runtime/rpc/machine.h"

enum { MRT_TRACKER_ENTRIES_PER_PEER_MAX = 1024 }; // tickets on offer and requests waiting

// All zero is a silent tracker on a free port of 127.0.0.1.
typedef struct mrt_tracker_options {
  sd_address address;
  int port_end; // if the port is taken, try the next ones below this
  FILE *log;
  const mrt_transport *transport;
} mrt_tracker_options;

// Listens at once. The caller drives *out (see daemon.h) and closes it.
SD_MUST_USE sd_status mrt_tracker_open(const mrt_tracker_options *options, mrt_machine **out,
                                       sd_error *err);
