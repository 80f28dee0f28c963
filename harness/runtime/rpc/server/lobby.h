// lobby.h: connections on their way to a session. Greetings are read side by side, so a silent
// peer holds nobody up, and those with the right key wait in order of arrival.
#pragma once

#include "runtime/rpc/listener.h"
#include "runtime/rpc/server/server.h"

// Of those that have greeted. Further connections wait in the listener's backlog.
enum { MRT_LOBBY_GUESTS_MAX = 256 };

typedef struct mrt_lobby {
  const mrt_server_options *options;
  mrt_listener listener;
  struct mrt_guest *guests;
  size_t guest_count;
  size_t capacity; // the guests that there are descriptors for; 0 until those have run low
} mrt_lobby;

// A client whose greeting has been read, and no more.
typedef struct mrt_arrival {
  int fd;
  sd_address peer;
  double timeout_s;
} mrt_arrival;

void mrt_lobby_close(mrt_lobby *lobby);
void mrt_lobby_watch(mrt_lobby *lobby, mrt_watches *watches);
// Refuses every greeting that does not name `key`; all of them if it is NULL.
void mrt_lobby_step(mrt_lobby *lobby, const mrt_watches *watches, const char *key);
// Takes the first guest that names `key`. The caller owns its descriptor.
bool mrt_lobby_admit(mrt_lobby *lobby, const char *key, mrt_arrival *out);
