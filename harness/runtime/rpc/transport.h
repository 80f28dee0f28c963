// transport.h: the network and the clock, as one table. Clients, servers and trackers reach both
// only through it, so the same code runs over TCP and in memory (sim/world.h).
// Every deadline under rpc/ is on the transport's clock.
#pragma once

#include <poll.h>
#include <string.h>
#include <sys/uio.h>

#include "base/net.h"

// A deadline that has always passed: do what can be done at once.
#define MRT_NO_WAIT ((sd_deadline){0})

typedef struct mrt_transport mrt_transport;

// SD_TIMEOUT always means that the deadline passed, and SD_CLOSED that the peer is gone.
struct mrt_transport {
  int64_t (*now_ns)(const mrt_transport *self);
  // These four are as in base/net.h, and never wait.
  sd_status (*listen)(const mrt_transport *self, sd_address *address, int *fd, sd_error *err);
  sd_status (*accept)(const mrt_transport *self, int listener, int *fd, sd_address *peer,
                      sd_error *err);
  sd_status (*connect_start)(const mrt_transport *self, const sd_address *address, int *fd,
                             sd_error *err);
  sd_status (*connect_finish)(const mrt_transport *self, int fd, sd_error *err);
  // Both move at least one byte. Only an orderly end of the stream leaves err->os_error at 0.
  sd_status (*receive)(const mrt_transport *self, int fd, void *data, size_t size,
                       sd_deadline deadline, size_t *got, sd_error *err);
  sd_status (*send)(const mrt_transport *self, int fd, const struct iovec *pieces, size_t count,
                    sd_deadline deadline, size_t *sent, sd_error *err);
  // Waits for poll `events`, a hang-up or an error.
  sd_status (*wait)(const mrt_transport *self, int fd, short events, sd_deadline deadline,
                    sd_error *err);
  void (*close)(const mrt_transport *self, int fd);
  void *state;
};

// TCP and the monotonic clock. A NULL transport in any options means this one.
extern const mrt_transport mrt_sockets;

// For transports. A machine meets this on every step, so it formats nothing.
static inline sd_status mrt_timed_out(sd_error *err) {
  err->os_error = 0;
  memcpy(err->message, "timed out", sizeof "timed out");
  return err->status = SD_TIMEOUT;
}

static inline const mrt_transport *mrt_transport_or_sockets(const mrt_transport *transport) {
  return transport ? transport : &mrt_sockets;
}

static inline sd_deadline mrt_transport_deadline(const mrt_transport *transport, double seconds) {
  return sd_deadline_after(transport->now_ns(transport), seconds);
}

static inline bool mrt_transport_passed(const mrt_transport *transport, sd_deadline deadline) {
  return !sd_deadline_is_none(deadline) && transport->now_ns(transport) >= deadline.ns;
}
