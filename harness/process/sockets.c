#include "process/sockets.h"

#include <arpa/inet.h>
#include <errno.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <linux/unix_diag.h>
#include <stdio.h>

#include "base/sorted.h"

// The kernel's TCP states, which Unix sockets share.
enum { ESTABLISHED = 1, FIN_WAIT1 = 4, FIN_WAIT2 = 5, CLOSE_WAIT = 8, LISTEN = 10 };

typedef struct entry {
  sd_socket socket;
  // Hashes: of the connection, of the same seen from its peer, and of the name that it is bound to.
  uint64_t route, return_route, name, any_address_name;
} entry;

typedef struct link_entry {
  uint64_t key, value;
} link_entry;
typedef SD_LIST(link_entry) links;

typedef struct table {
  SD_LIST(entry) entries;
  links queued; // a Unix client's inode, to the listener that has yet to accept it
} table;

static uint64_t mix(uint64_t hash, const void *data, size_t size) {
  return sd_hash(hash, (sd_bytes){data, size});
}

typedef struct endpoint {
  struct in6_addr address; // an IPv4 one is mapped
  uint16_t port;
} endpoint;

static endpoint endpoint_of(int family, const uint32_t address[4], uint16_t port) {
  endpoint end = {.port = ntohs(port)};
  if (family == AF_INET6) {
    memcpy(&end.address, address, sizeof end.address);
  } else if (address[0]) {
    end.address.s6_addr32[2] = htonl(0xffff);
    end.address.s6_addr32[3] = address[0];
  }
  return end;
}

static uint64_t hash_endpoint(uint64_t hash, endpoint end) {
  return mix(mix(hash, &end.address, sizeof end.address), &end.port, sizeof end.port);
}

static void print_endpoint(char *out, size_t size, endpoint end) {
  char text[INET6_ADDRSTRLEN] = "*";
  bool v4 = IN6_IS_ADDR_V4MAPPED(&end.address), any = IN6_IS_ADDR_UNSPECIFIED(&end.address);
  if (v4) inet_ntop(AF_INET, &end.address.s6_addr32[3], text, sizeof text);
  else if (!any) inet_ntop(AF_INET6, &end.address, text, sizeof text);
  snprintf(out, size, v4 || any ? "%s:%d" : "[%s]:%d", text, end.port);
}

// The payload of a message's attribute, or no bytes.
static sd_bytes attribute(const struct nlmsghdr *header, size_t fixed_size, int type) {
  const uint8_t *message = (const uint8_t *)header;
  for (size_t at = NLMSG_SPACE(fixed_size); at + sizeof(struct rtattr) <= header->nlmsg_len;) {
    const struct rtattr *found = (const void *)(message + at);
    if (found->rta_len < sizeof *found || at + found->rta_len > header->nlmsg_len) break;
    if (found->rta_type == type)
      return (sd_bytes){message + at + sizeof *found, found->rta_len - sizeof *found};
    at += RTA_ALIGN(found->rta_len);
  }
  return (sd_bytes){0};
}

static void copy_attribute(void *out, size_t size, sd_bytes payload) {
  if (payload.size) memcpy(out, payload.data, payload.size < size ? payload.size : size);
}

// The clock is coarse. When both spoke within one tick of it, the one who spoke more spoke last.
static bool spoke_last(const struct tcp_info *info) {
  if (!info->tcpi_data_segs_out) return false;
  if (!info->tcpi_data_segs_in) return true;
  if (info->tcpi_last_data_sent != info->tcpi_last_data_recv)
    return info->tcpi_last_data_sent < info->tcpi_last_data_recv;
  return info->tcpi_data_segs_out > info->tcpi_data_segs_in;
}

static void add_tcp(table *all, const struct nlmsghdr *header) {
  const struct inet_diag_msg *message = NLMSG_DATA(header);
  endpoint local =
      endpoint_of(message->idiag_family, message->id.idiag_src, message->id.idiag_sport);
  endpoint remote =
      endpoint_of(message->idiag_family, message->id.idiag_dst, message->id.idiag_dport);
  struct tcp_info info = {0};
  copy_attribute(&info, sizeof info, attribute(header, sizeof *message, INET_DIAG_INFO));
  entry *added = SD_PUSH(&all->entries);
  *added =
      (entry){.socket = {.inode = message->idiag_inode,
                         .tcp = true,
                         .listening = message->idiag_state == LISTEN,
                         .unread = message->idiag_rqueue,
                         .unsent = message->idiag_wqueue,
                         .spoke_last = spoke_last(&info)},
              .name = hash_endpoint(SD_HASH_START, local),
              .any_address_name = hash_endpoint(SD_HASH_START, (endpoint){.port = local.port})};
  added->route = hash_endpoint(added->name, remote);
  added->return_route = hash_endpoint(hash_endpoint(SD_HASH_START, remote), local);
  print_endpoint(added->socket.local, sizeof added->socket.local, local);
  if (!added->socket.listening)
    print_endpoint(added->socket.remote, sizeof added->socket.remote, remote);
}

static void add_unix(table *all, const struct nlmsghdr *header) {
  const struct unix_diag_msg *message = NLMSG_DATA(header);
  sd_bytes name = attribute(header, sizeof *message, UNIX_DIAG_NAME);
  // Anyone may send to a datagram socket that has a name.
  if (message->udiag_type == SOCK_DGRAM && name.size) return;
  uint32_t peer = 0;
  struct unix_diag_rqlen queues = {0};
  copy_attribute(&peer, sizeof peer, attribute(header, sizeof *message, UNIX_DIAG_PEER));
  copy_attribute(&queues, sizeof queues, attribute(header, sizeof *message, UNIX_DIAG_RQLEN));
  entry *added = SD_PUSH(&all->entries);
  *added = (entry){.socket = {.inode = message->udiag_ino,
                              .listening = message->udiag_state == LISTEN,
                              .peer = peer,
                              .unread = queues.udiag_rqueue,
                              .unsent = queues.udiag_wqueue,
                              .spoke_last = true}, // for all that the kernel tells
                   .name = name.size ? mix(0, name.data, name.size) : 0};
  copy_attribute(added->socket.local, sizeof added->socket.local - 1, name);
  if (name.size && !name.data[0]) added->socket.local[0] = '@';
  sd_bytes clients = attribute(header, sizeof *message, UNIX_DIAG_ICONS);
  for (size_t at = 0; at + sizeof(uint32_t) <= clients.size; at += sizeof(uint32_t))
    *SD_PUSH(&all->queued) = (link_entry){sd_load_le32(clients.data + at), message->udiag_ino};
}

static int dump(table *all, const void *request, size_t size,
                void (*add)(table *, const struct nlmsghdr *)) {
  enum { REPLY_MAX = 32 << 10 };
  SD_AUTO_FD fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
  struct nlmsghdr head = {.nlmsg_len = (uint32_t)NLMSG_LENGTH(size),
                          .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                          .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP};
  struct iovec parts[] = {{&head, sizeof head}, {(void *)request, size}};
  if (fd < 0 || sendmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = 2}, 0) < 0)
    return errno;
  SD_AUTO_FREE char *reply = sd_alloc(1, REPLY_MAX);
  for (;;) {
    ssize_t got = TEMP_FAILURE_RETRY(recv(fd, reply, REPLY_MAX, 0));
    if (got <= 0) return got ? errno : EIO;
    for (size_t at = 0; at + sizeof head <= (size_t)got;) {
      const struct nlmsghdr *header = (const void *)(reply + at);
      if (header->nlmsg_len < sizeof head || at + header->nlmsg_len > (size_t)got) return EIO;
      if (header->nlmsg_type == NLMSG_DONE || header->nlmsg_type == NLMSG_ERROR)
        return -*(const int *)NLMSG_DATA(header);
      add(all, header);
      at += NLMSG_ALIGN(header->nlmsg_len);
    }
  }
}

static int dump_tcp(table *all, uint8_t family) {
  struct inet_diag_req_v2 request = {.sdiag_family = family,
                                     .sdiag_protocol = IPPROTO_TCP,
                                     .idiag_ext = 1 << (INET_DIAG_INFO - 1),
                                     .idiag_states = 1 << ESTABLISHED | 1 << FIN_WAIT1 |
                                                     1 << FIN_WAIT2 | 1 << CLOSE_WAIT |
                                                     1 << LISTEN};
  return dump(all, &request, sizeof request, add_tcp);
}

static uint64_t look_up(const links *map, uint64_t key) {
  const link_entry *found = SD_FIND(map, key, key);
  return found ? found->value : 0;
}

static void connect_ends(table *all) {
  links routes = {0}, listeners = {0};
  SD_EACH(e, &all->entries) {
    if (e->socket.listening) *SD_PUSH(&listeners) = (link_entry){e->name, e->socket.inode};
    else if (e->route)
      *SD_PUSH(&routes) = (link_entry){e->route, (uint64_t)(e - all->entries.items)};
  }
  SD_SORT(&routes, key);
  SD_SORT(&listeners, key);
  SD_SORT(&all->queued, key);
  SD_EACH(e, &all->entries) {
    if (e->socket.listening || !e->name) continue;
    e->socket.accepted_by = look_up(&listeners, e->name);
    if (!e->socket.accepted_by && e->socket.tcp)
      e->socket.accepted_by = look_up(&listeners, e->any_address_name);
  }
  SD_EACH(e, &all->entries) {
    const link_entry *back = e->socket.tcp ? SD_FIND(&routes, key, e->return_route) : NULL;
    const sd_socket *peer = back ? &all->entries.items[back->value].socket : NULL;
    // A connection has no inode until it is accepted.
    if (peer) e->socket.peer = peer->inode;
    if (peer && !peer->inode) e->socket.queued_at = peer->accepted_by;
    if (!e->socket.tcp) e->socket.queued_at = look_up(&all->queued, e->socket.inode);
  }
  free(routes.items);
  free(listeners.items);
}

int sd_read_sockets(sd_sockets *out) {
  table all = {0};
  struct unix_diag_req request = {.sdiag_family = AF_UNIX,
                                  .udiag_states = UINT32_MAX,
                                  .udiag_show = UDIAG_SHOW_NAME | UDIAG_SHOW_PEER |
                                                UDIAG_SHOW_ICONS | UDIAG_SHOW_RQLEN};
  int unix_error = dump(&all, &request, sizeof request, add_unix);
  int tcp_error = dump_tcp(&all, AF_INET);
  dump_tcp(&all, AF_INET6); // which a machine may lack
  connect_ends(&all);
  out->count = 0;
  SD_EACH(e, &all.entries) {
    if (e->socket.inode) *SD_PUSH(out) = e->socket;
  }
  SD_SORT(out, inode);
  free(all.entries.items);
  free(all.queued.items);
  return unix_error ? unix_error : tcp_error;
}
