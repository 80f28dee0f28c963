// host.h: where a pool's workers live: one table for spawning, transport and the clock.
// A host serves one pool, from one thread at a time. Only `wait` and `destroy` block.
#pragma once

#include "base/bytes.h"
#include "base/deadline.h"

enum { MRT_WORKERS_MAX = 256 };

typedef struct mrt_host mrt_host;

typedef enum mrt_host_event_kind {
  MRT_HOST_NOTHING, // the deadline passed, or the extra descriptor is readable
  MRT_HOST_BYTES,   // the worker sent `bytes`
  MRT_HOST_ENDED,   // after its last bytes: the worker has ended, and `bytes` says how
  MRT_HOST_LOST,    // every worker is gone and every slot free; `bytes` says why
} mrt_host_event_kind;

typedef struct mrt_host_event {
  mrt_host_event_kind kind;
  size_t slot;
  sd_bytes bytes; // valid until the next wait
} mrt_host_event;

typedef enum mrt_signal_reach {
  MRT_REACH_WORKER,
  MRT_REACH_GROUP, // the worker and whatever it started, even once the worker has ended
} mrt_signal_reach;

// A slot, below MRT_WORKERS_MAX, is in use from a successful spawn until its release.
typedef struct mrt_host_ops {
  int64_t (*now_ns)(mrt_host *host);
  // A failure may instead show later, as the worker's end.
  sd_status (*spawn)(mrt_host *host, size_t slot, const char *name, sd_error *err);
  // Copies the bytes. If they cannot be delivered, the worker ends.
  void (*send)(mrt_host *host, size_t slot, sd_bytes bytes);
  void (*signal)(mrt_host *host, size_t slot, mrt_signal_reach reach, int signal);
  // Only after the worker's end has been reported.
  void (*release)(mrt_host *host, size_t slot);
  // Waits for one event, or until `extra_fd` (unless it is -1) is readable.
  mrt_host_event (*wait)(mrt_host *host, int extra_fd, sd_deadline deadline);
  // Kills what is left.
  void (*destroy)(mrt_host *host);
} mrt_host_ops;

// The first member of every host.
struct mrt_host {
  const mrt_host_ops *ops;
};

// Makes a host. On success the caller owns *out.
typedef sd_status mrt_host_maker(mrt_host **out, sd_error *err);

// Forks each worker from the calling process, so a worker has the functions that were registered
// at that moment. It refuses to fork once this process has started an accelerator's driver.
SD_MUST_USE mrt_host_maker mrt_fork_host_new;

// Forks a manager process now, which forks the workers and relays their messages. Workers then
// inherit no driver, thread or memory that the caller gains later. A manager that dies is replaced
// at the next spawn, if the caller can still fork safely. One that is stopped is continued when a
// wait's deadline passes, and that wait then lasts a moment longer.
SD_MUST_USE mrt_host_maker mrt_managed_host_new;
