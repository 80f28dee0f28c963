#include "base/eviction.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/resource.h>

enum { SPARE_DESCRIPTORS = 8 };

// A new descriptor gets the lowest free number, so all below it are in use.
bool sd_descriptors_run_low(int fd) {
  struct rlimit limit;
  return fd >= 0 && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
         (rlim_t)fd + SPARE_DESCRIPTORS >= limit.rlim_cur;
}

// Until something is sent, Linux counts the time since the last send from the TCP handshake.
static double connection_age_s(int fd) {
  struct tcp_info info = {0};
  socklen_t size = sizeof info;
  return getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &size) ? 0 : info.tcpi_last_data_sent / 1e3;
}

sd_deadline sd_eviction_deadline(int64_t now_ns, int socket) {
  double left_s = SD_EVICTION_GRACE_S - (socket >= 0 ? connection_age_s(socket) : 0);
  return sd_deadline_after(now_ns, left_s > 0 ? left_s : 0);
}
