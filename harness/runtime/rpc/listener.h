// listener.h: the listening socket of a machine.
#pragma once

#include "runtime/rpc/machine.h"

typedef struct mrt_listener {
  const mrt_transport *transport; // NULL until it is open
  int fd;
  mrt_slot slot;
  sd_deadline paused_until;
} mrt_listener;

// Listens on `address`, or on the next free port below `port_end`, and writes the port back. An
// empty host means 127.0.0.1.
SD_MUST_USE sd_status mrt_listener_open(mrt_listener *listener, const mrt_transport *transport,
                                        sd_address *address, int port_end, sd_error *err);
void mrt_listener_close(mrt_listener *listener);

void mrt_listener_watch(mrt_listener *listener, mrt_watches *watches);
// Takes one waiting connection, if there is one. When descriptors run out it logs that and rests.
bool mrt_listener_accept(mrt_listener *listener, const mrt_watches *watches, FILE *log,
                         mrt_connection *connection, sd_address *peer);
