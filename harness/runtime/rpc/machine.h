// machine.h: a server or a tracker, as a state machine that never waits. Its driver asks what it
// watches, waits for any of that, and lets it step. Use a machine from one thread at a time.
#pragma once

#include <stdio.h>

#include "runtime/rpc/connection.h"

// The descriptors and the earliest time that a machine waits for.
typedef struct mrt_watches {
  sd_buffer entries; // of struct pollfd
  sd_deadline wake;
} mrt_watches;

static inline void mrt_watches_free(mrt_watches *watches) { sd_buffer_free(&watches->entries); }

// Where a watch's events will be. Zero is no watch, and has no events.
typedef size_t mrt_slot;

#define MRT_HUNG_UP (POLLRDHUP | POLLHUP | POLLERR)

mrt_slot mrt_watch(mrt_watches *watches, int fd, short events);
// Watches for a hang-up, and for room if there is output to send, or else for input.
mrt_slot mrt_watch_connection(mrt_watches *watches, const mrt_connection *connection);
void mrt_watch_time(mrt_watches *watches, sd_deadline wake);
int mrt_events(const mrt_watches *watches, mrt_slot slot);

typedef struct mrt_machine {
  void (*watch)(struct mrt_machine *self, mrt_watches *watches);
  void (*step)(struct mrt_machine *self, const mrt_watches *watches);
  void (*destroy)(struct mrt_machine *self);
  sd_address address; // where it listens
  // No step closes a descriptor and reuses its number, so a driver may remember what it watches.
  bool descriptors_are_stable;
} mrt_machine;

// For drivers: collects what `machine` waits for. The entries are borrowed from `watches`.
struct pollfd *mrt_machine_watch(mrt_machine *machine, mrt_watches *watches, size_t *count);

// Closes its connections, and ends any session. Accepts NULL.
void mrt_machine_close(mrt_machine *machine);
SD_DEFINE_AUTO(mrt_machine, mrt_machine_close)

// Writes the time and one line, with a peer's text made harmless. A NULL `log` is silent.
#define mrt_log(log, ...) ((log) ? mrt_write_log(log, __VA_ARGS__) : (void)0)
void mrt_write_log(FILE *log, const char *format, ...) SD_PRINTF(2, 3);
