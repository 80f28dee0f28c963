// server.h: the RPC server. It serves one session at a time; other clients wait their turn.
// Clients can call every registered function, and a registered one takes the place of the server's
// own of that name, such as tvm.rpc.server.load_module.
#pragma once

#include "runtime/rpc/machine.h"
#include "runtime/wire/value.h"

typedef enum mrt_serving {
  MRT_SERVE_FORKED, // each session in a new child
  MRT_SERVE_SHARED, // every session in one child, which is replaced if it dies or must be killed
  MRT_SERVE_INLINE, // on the driver's thread: a kernel's crash or endless loop is the server's
} mrt_serving;

// All zero is a silent, forking server on a free port of 127.0.0.1. For a duration 0 means the
// default and INFINITY none. The pointers are borrowed for as long as the server lives.
typedef struct mrt_server_options {
  sd_address address;
  int port_end;       // if the port is taken, try the next ones below this
  bool through_proxy; // do not listen: `address` is TVM's proxy, which the server dials
  const char *key;
  const sd_address *tracker;
  const char *advertised_host; // what the tracker tells clients; by default, what it sees
  mrt_serving serving;
  mrt_dialect dialect;        // for replies to a client that has not yet shown its own
  const char *libraries;      // paths, with colons between them, that a session loads first
  double handshake_timeout_s; // for the greeting, and again for InitServer; default 4
  double idle_timeout_s;      // evicts a client that is silent for this long; default none
  double lease_s;             // how long a granted ticket may stay unused; default 2
  uint64_t tensor_max;        // bytes; default MRT_TENSOR_MAX_DEFAULT
  FILE *log;
  const mrt_transport *transport; // all but MRT_SERVE_INLINE need real descriptors
} mrt_server_options;

// Listens at once, and registers the built-in functions if they are missing. The caller drives
// *out (see daemon.h) and closes it.
SD_MUST_USE sd_status mrt_server_open(const mrt_server_options *options, mrt_machine **out,
                                      sd_error *err);

// Ends the session of `machine`, a server, as the death of its process would. False if none runs.
bool mrt_server_kill_session(mrt_machine *machine);
