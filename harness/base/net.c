#include "base/net.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>

#include "base/io.h"

typedef union endpoint {
  struct sockaddr any;
  struct sockaddr_in v4;
  struct sockaddr_in6 v6;
} endpoint;

static socklen_t endpoint_size(const endpoint *at) {
  return at->any.sa_family == AF_INET ? sizeof at->v4 : sizeof at->v6;
}

static uint16_t endpoint_port(const endpoint *at) {
  return ntohs(at->any.sa_family == AF_INET ? at->v4.sin_port : at->v6.sin6_port);
}

sd_status sd_address_make(const char *host, int64_t port, sd_address *out, sd_error *err) {
  size_t size = strspn(host, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789.-_:%");
  if (size == 0 || size > SD_HOST_MAX || host[size])
    return sd_fail(err, SD_INVALID, "the host is not a name or an IP address");
  if (port < 0 || port > UINT16_MAX)
    return sd_fail(err, SD_INVALID, "port %lld is not between 0 and 65535", (long long)port);
  memmove(out->host, host, size + 1);
  out->port = (uint16_t)port;
  return SD_OK;
}

sd_status sd_address_parse(const char *text, sd_address *out, sd_error *err) {
  const char *colon = strrchr(text, ':');
  size_t digits = colon ? strspn(colon + 1, "0123456789") : 0;
  if (digits == 0 || colon[1 + digits] || colon - text > SD_HOST_MAX)
    return sd_fail(err, SD_INVALID,
                   "'%.80s' is not an address\n  Give HOST:PORT, such as 127.0.0.1:9190", text);
  int bracket = text[0] == '[' && colon[-1] == ']';
  char host[SD_HOST_MAX + 1];
  snprintf(host, sizeof host, "%.*s", (int)(colon - text) - 2 * bracket, text + bracket);
  if (sd_address_make(host, strtoll(colon + 1, NULL, 10), out, err) == SD_OK) return SD_OK;
  return sd_wrap(err, "'%.80s' is not an address", text);
}

bool sd_address_equals(const sd_address *a, const sd_address *b) {
  return a->port == b->port && strcmp(a->host, b->host) == 0;
}

sd_address_text sd_address_format(const sd_address *address) {
  sd_address_text out;
  snprintf(out.text, sizeof out.text, strchr(address->host, ':') ? "[%s]:%d" : "%s:%d",
           address->host, address->port);
  return out;
}

static sd_status resolve(const sd_address *address, endpoint *out, sd_error *err) {
  *out = (endpoint){.v4 = {.sin_family = AF_INET, .sin_port = htons(address->port)}};
  if (inet_pton(AF_INET, address->host, &out->v4.sin_addr) == 1) return SD_OK;
  char port[8];
  snprintf(port, sizeof port, "%d", address->port);
  struct addrinfo *found = NULL;
  int code =
      getaddrinfo(address->host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
  if (code != 0)
    return sd_fail(err, SD_NOT_FOUND, "cannot look up %s: %s", address->host, gai_strerror(code));
  const struct addrinfo *best = found;
  for (const struct addrinfo *each = found->ai_next; each; each = each->ai_next)
    if (best->ai_family != AF_INET && each->ai_family == AF_INET) best = each;
  memcpy(out, best->ai_addr, best->ai_addrlen < sizeof *out ? best->ai_addrlen : sizeof *out);
  freeaddrinfo(found);
  return SD_OK;
}

bool sd_address_is_loopback(const sd_address *address) {
  endpoint at;
  sd_error ignored;
  if (resolve(address, &at, &ignored) != SD_OK) return false;
  if (at.any.sa_family == AF_INET) return ntohl(at.v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
  return IN6_IS_ADDR_LOOPBACK(&at.v6.sin6_addr);
}

static void set_option(int fd, int level, int name, int value) {
  setsockopt(fd, level, name, &value, sizeof value);
}

// Accepted connections inherit these from their listener.
static sd_status open_socket(const sd_address *address, endpoint *at, int *fd, sd_error *err) {
  SD_TRY(resolve(address, at, err));
  *fd = socket(at->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
  if (*fd < 0) return sd_fail_errno(err, "cannot make a socket");
  set_option(*fd, IPPROTO_TCP, TCP_NODELAY, 1);
  // A host that loses power sends no FIN. These notice it after a minute.
  set_option(*fd, SOL_SOCKET, SO_KEEPALIVE, 1);
  set_option(*fd, IPPROTO_TCP, TCP_KEEPIDLE, 30);
  set_option(*fd, IPPROTO_TCP, TCP_KEEPINTVL, 5);
  set_option(*fd, IPPROTO_TCP, TCP_KEEPCNT, 6);
  return SD_OK;
}

sd_status sd_listen(sd_address *address, int *fd, sd_error *err) {
  *fd = -1;
  endpoint at;
  SD_AUTO_FD listener = -1;
  SD_TRY(open_socket(address, &at, &listener, err));
  set_option(listener, SOL_SOCKET, SO_REUSEADDR, 1);
  socklen_t size = endpoint_size(&at);
  if (bind(listener, &at.any, size) != 0 || listen(listener, SOMAXCONN) != 0 ||
      getsockname(listener, &at.any, &size) != 0)
    return sd_fail_errno(err, "cannot listen on %s", sd_address_format(address).text);
  address->port = endpoint_port(&at);
  *fd = sd_move_fd(&listener);
  return SD_OK;
}

static void name_endpoint(const endpoint *at, sd_address *out) {
  const struct in6_addr *v6 = &at->v6.sin6_addr;
  if (at->any.sa_family == AF_INET) inet_ntop(AF_INET, &at->v4.sin_addr, out->host, SD_HOST_MAX);
  else if (IN6_IS_ADDR_V4MAPPED(v6)) inet_ntop(AF_INET, v6->s6_addr + 12, out->host, SD_HOST_MAX);
  else inet_ntop(AF_INET6, v6, out->host, SD_HOST_MAX);
  out->port = endpoint_port(at);
}

sd_status sd_accept(int listener, sd_deadline deadline, int *fd, sd_address *peer, sd_error *err) {
  endpoint at = {0};
  for (socklen_t size = sizeof at; (*fd = accept4(listener, &at.any, &size, SOCK_CLOEXEC)) < 0;) {
    if (errno == EAGAIN) SD_TRY(sd_wait_fd(listener, POLLIN, deadline, err));
    else if (errno != EINTR && errno != ECONNABORTED) return sd_fail_errno(err, "accept");
  }
  if (peer) name_endpoint(&at, peer);
  return SD_OK;
}

sd_status sd_connect_start(const sd_address *address, int *fd, sd_error *err) {
  *fd = -1;
  endpoint at;
  SD_AUTO_FD connection = -1;
  SD_TRY(open_socket(address, &at, &connection, err));
  if (connect(connection, &at.any, endpoint_size(&at)) != 0 && errno != EINPROGRESS &&
      errno != EINTR)
    return sd_fail_errno(err, "cannot connect to %s", sd_address_format(address).text);
  *fd = sd_move_fd(&connection);
  return SD_OK;
}

sd_status sd_connect_finish(int fd, sd_error *err) {
  int code = 0;
  socklen_t size = sizeof code;
  if (getsockopt(fd, SOL_SOCKET, SO_ERROR, &code, &size) != 0 || fcntl(fd, F_SETFL, 0) != 0)
    code = errno;
  errno = code;
  return code == 0 ? SD_OK : sd_fail_errno(err, "connect");
}

sd_status sd_connect(const sd_address *address, sd_deadline deadline, int *fd, sd_error *err) {
  *fd = -1;
  SD_AUTO_FD connection = -1;
  SD_TRY(sd_connect_start(address, &connection, err));
  if (sd_wait_fd(connection, POLLOUT, deadline, err) != SD_OK ||
      sd_connect_finish(connection, err) != SD_OK)
    return sd_wrap(err, "cannot connect to %s", sd_address_format(address).text);
  *fd = sd_move_fd(&connection);
  return SD_OK;
}
