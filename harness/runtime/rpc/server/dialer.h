// dialer.h: a connection that a server makes, to its tracker or its proxy, and remakes for as long
// as it runs.
#pragma once

#include "runtime/rpc/machine.h"

typedef struct mrt_dialer {
  const char *role; // of the peer, for the log
  sd_address address;
  FILE *log;
  mrt_connection connection;
  bool connected;
  int failures;         // in a row; its owner clears this once the peer has proved itself
  sd_deadline deadline; // of the pause, of connecting, or of what its owner awaits
  mrt_slot slot;
} mrt_dialer;

mrt_dialer mrt_dialer_make(const char *role, const sd_address *address,
                           const mrt_transport *transport, FILE *log);
void mrt_dialer_watch(mrt_dialer *dialer, mrt_watches *watches);
// While it is not connected. True when it has just become so, with no deadline.
bool mrt_dialer_connect(mrt_dialer *dialer, const mrt_watches *watches);
// Closes the connection, and tries again after a pause that grows to a second.
void mrt_dialer_fail(mrt_dialer *dialer, const sd_error *cause);
// Gives the descriptor to the caller. The next step dials again.
int mrt_dialer_detach(mrt_dialer *dialer);
