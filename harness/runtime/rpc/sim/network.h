// network.h: TCP in memory, for world.c. Hosts are ignored: a port names a listener.
#pragma once

#include "base/bytes.h"
#include "runtime/rpc/transport.h"

enum { MRT_SIM_SOCKETS_MAX = 96, MRT_SIM_WINDOW = 16 << 10 };

typedef enum mrt_sim_state {
  MRT_SIM_FREE,
  MRT_SIM_LISTENING,
  MRT_SIM_UNACCEPTED,
  MRT_SIM_OPEN
} mrt_sim_state;

typedef struct mrt_sim_socket {
  mrt_sim_state state;
  uint16_t port;               // where it listens, or where it awaits accept
  uint64_t serial;             // the order of arrival
  struct mrt_sim_socket *peer; // NULL once that has closed
  int backlog;                 // of a listener
  bool was_reset;
  sd_buffer received;
  size_t taken;
} mrt_sim_socket;

typedef struct mrt_sim_network {
  mrt_transport transport; // its `state` is this network
  int64_t now_ns;
  size_t send_max;   // 0 for no limit
  size_t until_cut;  // SIZE_MAX for no cut
  uint64_t activity; // rises with everything that happens
  int socket_count;  // the most that were ever in use
  mrt_sim_socket sockets[MRT_SIM_SOCKETS_MAX];
} mrt_sim_network;

// Sets up a zeroed network, all but transport.wait, which its owner supplies.
void mrt_sim_network_start(mrt_sim_network *network);
void mrt_sim_network_free(mrt_sim_network *network);
// What poll would report.
short mrt_sim_events(const mrt_sim_network *network, int fd, short wanted);
