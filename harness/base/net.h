// net.h: TCP addresses and sockets. Looking up a host name blocks; a numeric host never does.
// Connections are blocking and close-on-exec, with TCP_NODELAY and keep-alive probes. A listener
// is non-blocking. The caller owns every descriptor.
#pragma once

#include "base/deadline.h"

enum { SD_HOST_MAX = 255 };

typedef struct sd_address {
  char host[SD_HOST_MAX + 1]; // a name with several addresses stands for its first IPv4 one
  uint16_t port;
} sd_address;

#define SD_LOOPBACK(port_number) ((sd_address){"127.0.0.1", (port_number)})

// Both refuse a host with characters that no name or address has, so a host is safe to print.
SD_MUST_USE sd_status sd_address_make(const char *host, int64_t port, sd_address *out,
                                      sd_error *err);
// Reads "HOST:PORT" or "[IPV6]:PORT".
SD_MUST_USE sd_status sd_address_parse(const char *text, sd_address *out, sd_error *err);

typedef struct sd_address_text {
  char text[SD_HOST_MAX + 9];
} sd_address_text;
sd_address_text sd_address_format(const sd_address *address);

// False for a name that does not resolve.
bool sd_address_is_loopback(const sd_address *address);
// By spelling: names are not resolved.
bool sd_address_equals(const sd_address *a, const sd_address *b);

// Port 0 takes a free port, which is written back. A port in use leaves EADDRINUSE in `err`.
SD_MUST_USE sd_status sd_listen(sd_address *address, int *fd, sd_error *err);
// SD_TIMEOUT if nobody comes by the deadline. `peer` may be NULL.
SD_MUST_USE sd_status sd_accept(int listener, sd_deadline deadline, int *fd, sd_address *peer,
                                sd_error *err);

// A refusal leaves ECONNREFUSED in `err`.
SD_MUST_USE sd_status sd_connect(const sd_address *address, sd_deadline deadline, int *fd,
                                 sd_error *err);
// The same in two steps, neither of which waits: finish once poll reports POLLOUT.
SD_MUST_USE sd_status sd_connect_start(const sd_address *address, int *fd, sd_error *err);
SD_MUST_USE sd_status sd_connect_finish(int fd, sd_error *err);
