// Reads and writes, and what can really happen to each.
#include <limits.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include "disturb/preload/preload.h"

typedef enum direction { READS, WRITES } direction;

typedef struct transfer {
  direction direction;
  int fd;
  const struct iovec *parts;
  size_t part_count;
  int flags;
  bool is_whole; // it carries an address or descriptors, and cannot be divided
  channel channel;
  call call;
} transfer;

static bool is_socket(const transfer *it) {
  return it->channel.kind == OWN_UNIX || it->channel.kind == OWN_TCP;
}

static bool is_torn(const transfer *it) { return set_has(shared->torn_pipes, it->channel.inode); }

static bool is_ready(const transfer *it, int timeout_ms) {
  struct pollfd event = {it->fd, it->direction == WRITES ? POLLOUT : POLLIN};
  return SHIM_SYSCALL(SYS_ppoll, &event, 1, timeout_ms < 0 ? NULL : &(struct timespec){0}) > 0;
}

// A pipe moves up to PIPE_BUF bytes at once or not at all, and a process that is killed finishes a
// write of that size.
static void describe(transfer *it) {
  static const char *const objects[] = {[OWN_FILE] = "a file",
                                        [OWN_PIPE] = "a pipe",
                                        [OWN_UNIX] = "a socket",
                                        [OWN_TCP] = "a socket"};
  call *out = &it->call;
  *out = (call){out->name, .action = SD_NO_ACTION};
  for (size_t i = 0; i < it->part_count; i++) out->size += it->parts[i].iov_len;
  out->object = objects[it->channel.kind];
  bool writes = it->direction == WRITES, is_file = it->channel.kind == OWN_FILE;
  bool divides = out->size > 1 && it->parts->iov_len && !it->is_whole &&
                 !(it->flags & (MSG_WAITALL | MSG_PEEK | MSG_OOB));
  bool is_large = divides && out->size > PIPE_BUF;
  if (writes && is_large) out->possible |= BIT(SD_KILL_INSIDE) | BIT(SD_FREEZE_INSIDE);
  if (it->channel.kind == OWN_TCP)
    out->possible |= BIT(SD_CUT_BEFORE) | (writes && divides ? BIT(SD_CUT_INSIDE) : 0);
  // A step waits to see whether the pipe gets a large write. A point is recorded only if it has.
  bool pipe_divides = is_large && (writes || !is_recording() || is_torn(it));
  if (!is_file && !uses_edge_triggers && (is_socket(it) ? divides : pipe_divides))
    out->possible |= BIT(SD_SHORTEN);
  if (is_file && out->size) out->error = ENOSPC;
  out->blocks = !is_file && !(it->flags & MSG_DONTWAIT) && is_blocking(it->fd) && !is_ready(it, 0);
}

static ssize_t move(const transfer *it, size_t size, int more_flags) {
  void *data = it->parts->iov_base;
  if (size > it->parts->iov_len) size = it->parts->iov_len;
  if (it->direction == WRITES)
    return is_socket(it) ? NEXT(send)(it->fd, data, size, it->flags)
                         : NEXT(write)(it->fd, data, size);
  return is_socket(it) ? NEXT(recv)(it->fd, data, size, it->flags | more_flags)
                       : NEXT(read)(it->fd, data, size);
}

// Waits as the read would. Returns what it would get, or 0 if that could not come in pieces.
static ssize_t divisible_bytes(const transfer *it) {
  if (is_socket(it)) return move(it, it->call.size, MSG_PEEK);
  int waiting = 0;
  if (is_ready(it, is_blocking(it->fd) ? -1 : 0))
    SHIM_SYSCALL(SYS_ioctl, it->fd, FIONREAD, &waiting);
  if (waiting <= PIPE_BUF || !is_torn(it)) return 0;
  return (size_t)waiting < it->call.size ? waiting : (ssize_t)it->call.size;
}

static bool move_half(transfer *it, ssize_t *result) {
  *result = it->direction == WRITES ? (ssize_t)it->call.size : divisible_bytes(it);
  if (*result < 2) return *result < 0;
  it->call.size = (size_t)*result;
  size_t half = it->call.size / 2 < it->parts->iov_len ? it->call.size / 2 : it->parts->iov_len;
  note_step(&it->call, half);
  *result = move(it, half, 0);
  // A socket that does not block may have taken less.
  if (*result > 0 && (size_t)*result < half) it->call.step->moved = (size_t)*result;
  strike(&it->call);
  return true;
}

// Whether it has made the call's result, so that the real call is left out.
static bool disturb(transfer *it, ssize_t *result) {
  describe(it);
  *result = -1;
  if (!begin_call(&it->call)) return true;
  switch (it->call.action) {
  case SD_KILL_INSIDE:
  case SD_FREEZE_INSIDE:
  case SD_SHORTEN: return move_half(it, result);
  case SD_CUT_INSIDE:
    move_half(it, result);
    reset_connection(it->fd);
    return false;
  case SD_CUT_BEFORE:
    note_step(&it->call, 0);
    reset_connection(it->fd);
    return false;
  default: return false;
  }
}

static bool is_scheduled_channel(const transfer *it) {
  return is_scheduled() && (it->channel.kind == OWN_PIPE || is_socket(it));
}

static bool begin_transfer(transfer *it, uintptr_t caller, ssize_t *result) {
  bool writes = it->direction == WRITES;
  it->call = (call){writes ? "write" : "read", .action = SD_NO_ACTION};
  if (!shared || !it->parts || it->part_count - 1 >= IOV_MAX) return false;
  bool wanted = is_wanted(it->call.name);
  bool may_tear = writes && it->parts->iov_len > PIPE_BUF;
  if (wanted || may_tear || is_scheduled()) it->channel = examine_descriptor(it->fd);
  if (may_tear && it->channel.kind == OWN_PIPE) set_add(shared->torn_pipes, it->channel.inode);
  if (is_scheduled_channel(it)) take_turn_at(TURN_ORDINARY, NULL, caller, false);
  bool matters = it->channel.kind != OTHER_CHANNEL && (writes || it->channel.kind != OWN_FILE);
  return wanted && matters && disturb(it, result);
}

static void end_transfer(transfer *it, uintptr_t caller, ssize_t result) {
  end_call(&it->call);
  // The large write came while the read was waiting.
  bool was_described = it->call.object != NULL;
  if (was_described && it->direction == READS && result > PIPE_BUF && is_recording() &&
      !(it->call.possible & BIT(SD_SHORTEN)) && is_torn(it) && !shared->step_count) {
    describe(it);
    begin_call(&it->call);
  }
  if (is_scheduled_channel(it)) take_turn_at(TURN_RELEASED, NULL, ~caller, false);
}

// The rest are fields of `transfer`.
#define TRANSFER(expression, ...)                                                                  \
  transfer it = {__VA_ARGS__};                                                                     \
  ssize_t result = 0;                                                                              \
  if (!begin_transfer(&it, CALLER, &result)) result = (expression);                                \
  end_transfer(&it, CALLER, result);                                                               \
  return result
#define ONE_PART(data, size) &(struct iovec){(void *)(data), size}, 1

EXPORT ssize_t read(int fd, void *data, size_t size) {
  TRANSFER(NEXT(read)(fd, data, size), READS, fd, ONE_PART(data, size));
}
EXPORT ssize_t write(int fd, const void *data, size_t size) {
  TRANSFER(NEXT(write)(fd, data, size), WRITES, fd, ONE_PART(data, size));
}
EXPORT ssize_t readv(int fd, const struct iovec *parts, int count) {
  TRANSFER(NEXT(readv)(fd, parts, count), READS, fd, parts, (size_t)count);
}
EXPORT ssize_t writev(int fd, const struct iovec *parts, int count) {
  TRANSFER(NEXT(writev)(fd, parts, count), WRITES, fd, parts, (size_t)count);
}
EXPORT ssize_t recv(int fd, void *data, size_t size, int flags) {
  TRANSFER(NEXT(recv)(fd, data, size, flags), READS, fd, ONE_PART(data, size), flags);
}
EXPORT ssize_t send(int fd, const void *data, size_t size, int flags) {
  TRANSFER(NEXT(send)(fd, data, size, flags), WRITES, fd, ONE_PART(data, size), flags);
}
EXPORT ssize_t recvfrom(int fd, void *data, size_t size, int flags, __SOCKADDR_ARG from,
                        socklen_t *from_size) {
  TRANSFER(NEXT(recvfrom)(fd, data, size, flags, from, from_size), READS, fd, ONE_PART(data, size),
           flags, from_size != NULL);
}
EXPORT ssize_t sendto(int fd, const void *data, size_t size, int flags, __CONST_SOCKADDR_ARG to,
                      socklen_t to_size) {
  TRANSFER(NEXT(sendto)(fd, data, size, flags, to, to_size), WRITES, fd, ONE_PART(data, size),
           flags, to_size != 0);
}
EXPORT ssize_t recvmsg(int fd, struct msghdr *message, int flags) {
  TRANSFER(NEXT(recvmsg)(fd, message, flags), READS, fd, message->msg_iov, message->msg_iovlen,
           flags, true);
}
EXPORT ssize_t sendmsg(int fd, const struct msghdr *message, int flags) {
  TRANSFER(NEXT(sendmsg)(fd, message, flags), WRITES, fd, message->msg_iov, message->msg_iovlen,
           flags, message->msg_controllen || message->msg_namelen);
}

// What _FORTIFY_SOURCE calls. An overflow goes on to the real one, which reports it.
ssize_t __read_chk(int fd, void *data, size_t size, size_t room);
ssize_t __recv_chk(int fd, void *data, size_t size, size_t room, int flags);
EXPORT ssize_t __read_chk(int fd, void *data, size_t size, size_t room) {
  TRANSFER(NEXT(__read_chk)(fd, data, size, room), READS, fd, ONE_PART(data, size), 0, size > room);
}
EXPORT ssize_t __recv_chk(int fd, void *data, size_t size, size_t room, int flags) {
  TRANSFER(NEXT(__recv_chk)(fd, data, size, room, flags), READS, fd, ONE_PART(data, size), flags,
           size > room);
}
