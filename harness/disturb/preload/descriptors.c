// What a descriptor is, and whether it is the job's own.
#include <fcntl.h>
#include <linux/magic.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "disturb/preload/preload.h"

bool uses_edge_triggers;

typedef union address {
  sa_family_t family;
  struct sockaddr_in v4;
  struct sockaddr_in6 v6;
} address;

static address socket_address(long number, int fd) {
  address out = {.v6 = {0}};
  SHIM_SYSCALL(number, fd, &out, &(socklen_t){sizeof out});
  return out;
}

static bool is_internet(address at) { return at.family == AF_INET || at.family == AF_INET6; }

static bool is_same_host(address own, address peer) {
  if (peer.family == AF_INET6)
    return memcmp(&own.v6.sin6_addr, &peer.v6.sin6_addr, sizeof own.v6.sin6_addr) == 0;
  return own.v4.sin_addr.s_addr == peer.v4.sin_addr.s_addr ||
         ntohl(peer.v4.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

static channel_kind examine_socket(int fd) {
  int type = 0;
  SHIM_SYSCALL(SYS_getsockopt, fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){sizeof type});
  if (type != SOCK_STREAM) return OTHER_CHANNEL;
  address peer = socket_address(SYS_getpeername, fd);
  if (is_internet(peer))
    return is_same_host(socket_address(SYS_getsockname, fd), peer) &&
                   set_has(shared->tcp_ports, peer.v4.sin_port)
               ? OWN_TCP
               : OTHER_CHANNEL;
  struct ucred other = {0};
  SHIM_SYSCALL(SYS_getsockopt, fd, SOL_SOCKET, SO_PEERCRED, &other, &(socklen_t){sizeof other});
  return peer.family == AF_UNIX && find_process(other.pid) ? OWN_UNIX : OTHER_CHANNEL;
}

static bool can_fill_up(int fd, const struct stat *file) {
  struct statfs system = {0};
  SHIM_SYSCALL(SYS_fstatfs, fd, &system);
  bool is_output = file->st_dev == shared->output_device && file->st_ino == shared->output_inode;
  return !is_output && system.f_type != PROC_SUPER_MAGIC && system.f_type != SYSFS_MAGIC;
}

channel examine_descriptor(int fd) {
  struct stat file = {0};
  SHIM_SYSCALL(SYS_fstat, fd, &file);
  channel out = {OTHER_CHANNEL, file.st_ino};
  if (S_ISFIFO(file.st_mode)) out.kind = OWN_PIPE;
  if (S_ISSOCK(file.st_mode)) out.kind = examine_socket(fd);
  if (S_ISREG(file.st_mode) && can_fill_up(fd, &file)) out.kind = OWN_FILE;
  return out;
}

bool is_blocking(int fd) { return !(SHIM_SYSCALL(SYS_fcntl, fd, F_GETFL) & O_NONBLOCK); }

// Dissolving it sends the peer a reset and leaves ECONNRESET here. The shutdown makes later reads
// give end-of-file, as they do after a real one.
void reset_connection(int fd) {
  SHIM_SYSCALL(SYS_connect, fd, &(struct sockaddr){AF_UNSPEC}, sizeof(struct sockaddr));
  SHIM_SYSCALL(SYS_shutdown, fd, SHUT_RDWR);
}

static int note_port(int fd, int result) {
  if (!shared) return result;
  address own = socket_address(SYS_getsockname, fd);
  if (is_internet(own) && (result == 0 || errno == EINPROGRESS))
    set_add(shared->tcp_ports, own.v4.sin_port);
  return result;
}

EXPORT int listen(int fd, int backlog) { return WAKES(note_port(fd, NEXT(listen)(fd, backlog))); }

EXPORT int connect(int fd, __CONST_SOCKADDR_ARG to, socklen_t size) {
  return WAITS(AT_POINT(note_port(fd, NEXT(connect)(fd, to, size)), -1, "connect"));
}

// To such a program a short transfer means that the buffer is empty or full, so it is given none.
EXPORT int epoll_ctl(int epoll_fd, int operation, int fd, struct epoll_event *event) {
  int result = NEXT(epoll_ctl)(epoll_fd, operation, fd, event);
  if (result == 0 && operation != EPOLL_CTL_DEL && event->events & EPOLLET)
    uses_edge_triggers = true;
  return result;
}
