// registration.h: a server's standing with its tracker. While the server is idle one ticket is on
// offer; a ticket that was granted and never used is replaced.
#pragma once

#include "runtime/rpc/server/dialer.h"
#include "runtime/rpc/server/server.h"
#include "runtime/wire/tracker.h"

typedef struct mrt_registration {
  const mrt_server_options *options;
  mrt_dialer dialer;
  mrt_ticket ticket; // its match key is empty while there is none
  uint64_t random;
  enum { MRT_AWAITS_NOTHING, MRT_AWAITS_MAGIC, MRT_AWAITS_ACKNOWLEDGEMENT, MRT_AWAITS_KEYS } awaits;
  bool available;    // the server is idle
  bool needs_ticket; // the tracker has none that is valid
  sd_deadline next_poll, lease_end;
} mrt_registration;

// Borrows `options`. `port` is where the server listens.
mrt_registration mrt_registration_make(const mrt_server_options *options, uint16_t port);
void mrt_registration_watch(mrt_registration *registration, mrt_watches *watches);
void mrt_registration_step(mrt_registration *registration, const mrt_watches *watches);

// Either way the old match key stops being valid.
void mrt_registration_set_available(mrt_registration *registration, bool available);
// The match key that a client must give now, or NULL.
const char *mrt_registration_key(const mrt_registration *registration);

// The longest device key that leaves room for a match key's random part.
enum { MRT_DEVICE_KEY_MAX = MRT_KEY_MAX - 32 };
