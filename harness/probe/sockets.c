#include "probe/sockets.h"

#include <inttypes.h>
#include <netinet/tcp.h>
#include <stdio.h>

typedef struct tcp_socket {
  uint16_t local_port, remote_port;
  unsigned long state;
  uint64_t inode; // 0 before it is accepted and after it is closed
} tcp_socket;
typedef SD_LIST(tcp_socket) tcp_table;

static void free_table(tcp_table *table) { free(table->items); }
#define AUTO_TABLE SD_CLEANUP(free_table) tcp_table

static uint16_t port_of(const char *endpoint) {
  const char *colon = strchr(endpoint, ':');
  return colon ? (uint16_t)strtoul(colon + 1, NULL, 16) : 0;
}

// The sockets that have `port` at either end.
static tcp_table read_table(uint16_t port) {
  static const char *const paths[] = {"/proc/net/tcp", "/proc/net/tcp6"};
  tcp_table table = {0};
  for (size_t i = 0; i < SD_COUNT(paths); i++) {
    FILE *file = fopen(paths[i], "re");
    char line[256], local[48], remote[48], state[4], inode[24];
    while (file && fgets(line, sizeof line, file)) {
      if (sscanf(line, "%*s %47s %47s %3s %*s %*s %*s %*s %*s %23s", local, remote, state, inode) !=
          4)
        continue;
      tcp_socket entry = {port_of(local), port_of(remote), strtoul(state, NULL, 16),
                          strtoull(inode, NULL, 10)};
      if (entry.local_port == port || entry.remote_port == port) *SD_PUSH(&table) = entry;
    }
    if (file) fclose(file);
  }
  return table;
}

// An earlier connection between the same ports may linger without an inode.
static const tcp_socket *find(const tcp_table *table, uint16_t local_port, uint16_t remote_port) {
  const tcp_socket *found = NULL;
  SD_EACH(entry, table)
    if (entry->local_port == local_port && entry->remote_port == remote_port &&
        (!found || entry->inode))
      found = entry;
  return found;
}

static bool holds(pid_t pid, uint64_t inode) {
  char path[64], wanted[40];
  size_t wanted_size = (size_t)snprintf(wanted, sizeof wanted, "socket:[%" PRIu64 "]", inode);
  snprintf(path, sizeof path, "/proc/%d/fd", pid);
  SD_AUTO_PIDS descriptors = {0};
  sd_proc_list_numbers(path, &descriptors);
  SD_EACH(descriptor, &descriptors) {
    char target[sizeof wanted];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", pid, *descriptor);
    if (readlink(path, target, sizeof target) == (ssize_t)wanted_size &&
        memcmp(target, wanted, wanted_size) == 0)
      return true;
  }
  return false;
}

bool sd_socket_is_ours(uint64_t inode) { return inode && holds(getpid(), inode); }

bool sd_port_serves_others(uint16_t port) {
  AUTO_TABLE table = read_table(port);
  SD_EACH(entry, &table) {
    if (entry->local_port != port || entry->state != TCP_ESTABLISHED || !entry->inode) continue;
    const tcp_socket *client = find(&table, entry->remote_port, port);
    if (!client || (client->inode && !sd_socket_is_ours(client->inode))) return true;
  }
  return false;
}

uint64_t sd_connection_inode(uint16_t from_port, uint16_t to_port) {
  AUTO_TABLE table = read_table(from_port);
  const tcp_socket *found = find(&table, from_port, to_port);
  return found ? found->inode : 0;
}

uint64_t sd_listener_inode(uint16_t port) { return sd_connection_inode(port, 0); }

pid_t sd_socket_holder(uint64_t inode, const sd_pids *candidates) {
  SD_EACH(pid, candidates)
    if (inode && holds(*pid, inode)) return *pid;
  return 0;
}
