// relay.h: one client's connection and its counterpart to the server or tracker. Nothing blocks.
#pragma once

#include <poll.h>

#include "probe/proxy/fault.h"
#include "probe/proxy/rpc_follower.h"
#include "probe/proxy/trace.h"
#include "probe/proxy/tracker_follower.h"
#include "report/finding.h"

// A port of the proxy, and where it leads.
typedef struct sd_route {
  int listener;
  sd_address address;
  sd_address target;
  bool to_tracker;
  char key[MRT_KEY_MAX + 1]; // of the device, if a tracker named this target
} sd_route;

// The bytes that come from one side.
typedef struct sd_flow {
  sd_buffer in;
  size_t taken;   // of `in`, by the follower
  sd_bytes ready; // observed, and not yet written
  sd_effect effect;
  uint64_t bytes_until_effect; // of a cut, stall or delay
  uint64_t bytes_to_fragment;
  sd_deadline resume;
  bool is_paused;
  bool at_end, was_reset;
  bool is_done;   // the end has been passed on
  bool is_broken; // the other side takes no more
} sd_flow;

typedef enum sd_ending {
  SD_STILL_OPEN,
  SD_CLIENT_LEFT,
  SD_SERVER_LEFT,
  SD_FAULT_STRUCK, // a cut, or a stall that never ends
  SD_UNREACHABLE,
} sd_ending;

// It owns what it points to, other than the route, the faults, the trace and the finding.
typedef struct sd_proxy_relay {
  uint64_t number; // from 1, in order of arrival
  const sd_route *route;
  sd_proxy_faults *faults;
  sd_trace *trace;
  int fds[2]; // by side
  bool is_connecting;
  sd_flow flows[2];
  sd_rpc_follower rpc;         // unless the route leads to a tracker
  sd_tracker_follower tracker; // if it does
  int64_t start_ns;
  int64_t session_ns; // when its turn came
  int64_t active_ns;  // when bytes last passed, the news of a timeout aside
  sd_ending ending;   // the first thing that ended it
  sd_error error;     // why it was unreachable
  sd_strings struck;  // faults other than fragments, in words, until the proxy collects them

  sd_address client;
  sd_deadline evictable; // if its client has said nothing by then
  bool client_was_sought;
  pid_t client_pid;
  char *client_name, *client_command;
  char *waiter; // the latest client that waited while this one was idle, in words
  int64_t wanted_since_ns, wanted_until_ns;
  bool is_reported;    // the end of its session has been judged
  sd_finding *finding; // that it is part of
} sd_proxy_relay;

// Starts to connect to the route's target. The caller has set the first four fields, the client's
// descriptor and, for a tracker, the redirection.
void sd_proxy_relay_start(sd_proxy_relay *relay);
void sd_proxy_relay_free(sd_proxy_relay *relay);

// Fills in what to poll for on each side, and returns when to call sd_proxy_relay_pump without an
// event.
sd_deadline sd_proxy_relay_watch(const sd_proxy_relay *relay, struct pollfd entries[2]);
void sd_proxy_relay_pump(sd_proxy_relay *relay, const struct pollfd entries[2]);
static inline bool sd_proxy_relay_is_closed(const sd_proxy_relay *relay) {
  return relay->fds[SD_CLIENT] < 0;
}

// When it may be closed to make room: never, if its client has asked for something and may get it.
sd_deadline sd_proxy_relay_evictable(const sd_proxy_relay *relay);
void sd_proxy_relay_evict(sd_proxy_relay *relay);

// Whether it has a session in which nothing is asked, answered or held up by a fault.
bool sd_proxy_relay_is_idle(const sd_proxy_relay *relay);
// Whether its client waits for the device that `holder` has.
bool sd_proxy_relay_waits_for(const sd_proxy_relay *relay, const sd_proxy_relay *holder);
