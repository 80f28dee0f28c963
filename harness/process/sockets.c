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

static void add_tcp(void *context, const struct nlmsghdr *header) {
  table *all = context;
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

static void add_unix(void *context, const struct nlmsghdr *header) {
  table *all = context;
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

typedef void reply_reader(void *context, const struct nlmsghdr *header);

// With NLM_F_DUMP in `flags` the request is a filter, and without it names one socket.
static int query(const void *request, size_t size, int flags, reply_reader *add, void *context) {
  enum { REPLY_MAX = 32 << 10 };
  SD_AUTO_FD fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
  struct nlmsghdr head = {.nlmsg_len = (uint32_t)NLMSG_LENGTH(size),
                          .nlmsg_type = SOCK_DIAG_BY_FAMILY,
                          .nlmsg_flags = (uint16_t)(NLM_F_REQUEST | flags)};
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
      add(context, header);
      if (!(flags & NLM_F_DUMP)) return 0;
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
  return query(&request, sizeof request, NLM_F_DUMP, add_tcp, all);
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
  int unix_error = query(&request, sizeof request, NLM_F_DUMP, add_unix, &all);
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

typedef SD_LIST(struct inet_diag_msg) tcp_sockets;

static void keep_reply(void *context, const struct nlmsghdr *header) {
  *SD_PUSH((tcp_sockets *)context) = *(const struct inet_diag_msg *)NLMSG_DATA(header);
}

static tcp_sockets sockets_on_port(uint16_t port, int state) {
  tcp_sockets found = {0};
  static const uint8_t families[] = {AF_INET, AF_INET6};
  for (size_t i = 0; i < SD_COUNT(families) && port; i++) {
    struct inet_diag_req_v2 request = {.sdiag_family = families[i],
                                       .sdiag_protocol = IPPROTO_TCP,
                                       .idiag_states = 1U << state,
                                       .id.idiag_sport = htons(port)};
    query(&request, sizeof request, NLM_F_DUMP, keep_reply, &found);
  }
  return found;
}

uint64_t sd_listener_inode(uint16_t port) {
  tcp_sockets found = sockets_on_port(port, LISTEN);
  uint64_t inode = found.count ? found.items[0].idiag_inode : 0;
  free(found.items);
  return inode;
}

// False if the other end is not on this machine.
static bool find_peer(uint8_t family, const struct inet_diag_sockid *own, uint64_t *inode) {
  struct inet_diag_req_v2 request = {
      .sdiag_family = family,
      .sdiag_protocol = IPPROTO_TCP,
      .id = {.idiag_sport = own->idiag_dport,
             .idiag_dport = own->idiag_sport,
             .idiag_cookie = {INET_DIAG_NOCOOKIE, INET_DIAG_NOCOOKIE}}};
  memcpy(request.id.idiag_src, own->idiag_dst, sizeof own->idiag_dst);
  memcpy(request.id.idiag_dst, own->idiag_src, sizeof own->idiag_src);
  tcp_sockets found = {0};
  query(&request, sizeof request, 0, keep_reply, &found);
  // For want of the connection, the kernel answers with a listener on that port.
  bool is_local = found.count && found.items[0].idiag_state != LISTEN;
  *inode = is_local ? found.items[0].idiag_inode : 0;
  free(found.items);
  return is_local;
}

typedef union socket_name {
  struct sockaddr any;
  struct sockaddr_in v4;
  struct sockaddr_in6 v6;
} socket_name;

// Returns the port.
static uint16_t copy_address(const socket_name *name, uint32_t address[4]) {
  bool v4 = name->any.sa_family == AF_INET;
  if (v4) address[0] = name->v4.sin_addr.s_addr;
  else memcpy(address, &name->v6.sin6_addr, sizeof name->v6.sin6_addr);
  return v4 ? name->v4.sin_port : name->v6.sin6_port;
}

uint64_t sd_peer_inode(int fd) {
  socket_name local = {0}, remote = {0};
  socklen_t size = sizeof local;
  if (getsockname(fd, &local.any, &size) != 0 || getpeername(fd, &remote.any, &size) != 0) return 0;
  struct inet_diag_sockid own = {0};
  own.idiag_sport = copy_address(&local, own.idiag_src);
  own.idiag_dport = copy_address(&remote, own.idiag_dst);
  uint64_t inode = 0;
  find_peer((uint8_t)local.any.sa_family, &own, &inode);
  return inode;
}

void sd_port_clients(uint16_t port, sd_inodes *out) {
  tcp_sockets served = sockets_on_port(port, ESTABLISHED);
  SD_EACH(connection, &served) {
    if (!connection->idiag_inode) continue; // not yet accepted
    uint64_t client = 0;
    bool is_local = find_peer(connection->idiag_family, &connection->id, &client);
    if (!is_local || client) *SD_PUSH(out) = client;
  }
  free(served.items);
}
