#include "process/holders.h"

#include "base/net.h"
#include "base/spawn.h"
#include "process/sockets.h"
#include "testing/test.h"

#include <sys/stat.h>

typedef struct connection {
  sd_address address;
  int listener, client, served;
} connection;

static void close_connection(connection *c) {
  sd_close(&c->listener);
  sd_close(&c->client);
  sd_close(&c->served);
}
#define AUTO_CONNECTION SD_CLEANUP(close_connection) connection

static bool open_connection(connection *c, const char *host) {
  *c = (connection){.listener = -1, .client = -1, .served = -1};
  sd_error err;
  if (sd_address_make(host, 0, &c->address, &err) != SD_OK ||
      sd_listen(&c->address, &c->listener, &err) != SD_OK)
    return false;
  return sd_connect(&SD_LOOPBACK(c->address.port), SD_NO_DEADLINE, &c->client, &err) == SD_OK &&
         sd_accept(c->listener, SD_NO_DEADLINE, &c->served, NULL, &err) == SD_OK;
}

static uint64_t inode_of(int fd) {
  struct stat info = {0};
  return fstat(fd, &info) == 0 ? info.st_ino : 0;
}

static void expect_sockets_found(connection *c) {
  sd_expect_int(sd_listener_inode(c->address.port), inode_of(c->listener));
  sd_expect_int(sd_peer_inode(c->served), inode_of(c->client));
  sd_expect_int(sd_peer_inode(c->client), inode_of(c->served));
  sd_inodes clients = {0};
  sd_port_clients(c->address.port, &clients);
  sd_expect(clients.count == 1 && clients.items[0] == inode_of(c->client));
  free(clients.items);
  sd_close(&c->client);
  sd_expect_int(sd_peer_inode(c->served), 0);
  sd_close(&c->listener);
  sd_expect_int(sd_listener_inode(c->address.port), 0);
}

SD_TEST(each_end_of_a_connection_is_found_until_it_closes) {
  AUTO_CONNECTION plain, mapped;
  bool has_ipv6 = open_connection(&mapped, "::ffff:127.0.0.1");
  sd_require(open_connection(&plain, "127.0.0.1"));
  expect_sockets_found(&plain);
  if (has_ipv6) expect_sockets_found(&mapped);
}

SD_TEST(a_holder_is_found_without_a_hint) {
  AUTO_CONNECTION c;
  sd_require(open_connection(&c, "127.0.0.1"));
  uint64_t inode = inode_of(c.client);
  sd_expect(sd_socket_is_ours(inode));
  pid_t child = fork();
  sd_require(child >= 0);
  if (child == 0) _exit(pause());
  sd_close(&c.client);
  sd_expect(!sd_socket_is_ours(inode));
  sd_holder_cache cache = {0};
  sd_expect_int(sd_search_socket_holder(inode, &(sd_pids){0}, &cache).pid, child);
  sd_kill_child(child);
  sd_expect_int(sd_search_socket_holder(inode, &(sd_pids){0}, &cache).pid, 0);
}
