#include "probe/guard.h"

#include <arpa/inet.h>
#include <string.h>

bool sd_host_is_plainly_loopback(const char *host) {
  struct in_addr v4;
  struct in6_addr v6;
  if (inet_pton(AF_INET, host, &v4) == 1) return ntohl(v4.s_addr) >> 24 == IN_LOOPBACKNET;
  if (inet_pton(AF_INET6, host, &v6) == 1)
    return IN6_IS_ADDR_LOOPBACK(&v6) ||
           (IN6_IS_ADDR_V4MAPPED(&v6) && v6.s6_addr[12] == IN_LOOPBACKNET);
  return strcmp(host, "localhost") == 0;
}

sd_status sd_guard_address(const sd_address *address, bool allow_remote, sd_error *err) {
  if (allow_remote || sd_host_is_plainly_loopback(address->host)) return SD_OK;
  return sd_fail(err, SD_INVALID,
                 "%s is not a loopback address, and a check can take a device out until someone "
                 "restarts its server\n  If that server is yours to break, add --allow-remote",
                 sd_address_format(address).text);
}
