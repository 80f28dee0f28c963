// From a blocked system call to what it waits for. A call that is not listed may end at any time.
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "hang/observe/sampler.h"
#include "process/calls.h"

enum { SET_MAX = 1 << 16, EPOLL_DEPTH_MAX = 4 };

typedef struct blocked {
  sd_observer *observer;
  sd_hang_process *process;
  sd_thread *thread;
  sd_wait *wait;
  const uint64_t *args;
} blocked;

static bool peek(const blocked *b, uint64_t address, void *out, size_t size) {
  if (sd_peek(b->thread->tid, address, out, size)) return true;
  b->thread->activity = SD_HIDDEN;
  return false;
}

static void await(const blocked *b, int fd, bool writes) {
  b->wait->kind = SD_WAIT_DESCRIPTORS;
  *SD_PUSH(&b->wait->fds) = (sd_awaited){fd, writes};
}

static bool is_kind(const blocked *b, int fd, const char *prefix) {
  char path[64], target[32] = "";
  snprintf(path, sizeof path, "/proc/%d/fd/%d", b->thread->tid, fd);
  return readlink(path, target, sizeof target - 1) > 0 &&
         strncmp(target, prefix, strlen(prefix)) == 0;
}

static bool has_socket_timeout(const blocked *b, int fd, bool writes) {
  return b->thread->sampler->settled && is_kind(b, fd, "socket:") &&
         sd_has_socket_timeout(b->observer, b->process, b->thread, fd, writes);
}

static void transfers(const blocked *b, bool writes) {
  await(b, (int)b->args[0], writes);
  b->wait->timed |= has_socket_timeout(b, (int)b->args[0], writes);
}
static void reads(const blocked *b) { transfers(b, false); }
static void writes(const blocked *b) { transfers(b, true); }

// Either side may be the one that blocks.
static void splices(const blocked *b) {
  reads(b);
  await(b, (int)b->args[2], true);
  b->wait->timed |= has_socket_timeout(b, (int)b->args[2], true);
}

static void sleeps(const blocked *b) {
  b->wait->kind = SD_WAIT_SLEEP;
  b->wait->timed = true;
}

static void await_member(const blocked *b, int fd, bool to_read, bool to_write, int depth);

static void await_epoll(const blocked *b, int epoll_fd, int depth) {
  char name[32];
  snprintf(name, sizeof name, "fdinfo/%d", epoll_fd);
  SD_AUTO_BUFFER info = {0};
  b->wait->kind = SD_WAIT_DESCRIPTORS;
  if (depth == EPOLL_DEPTH_MAX || !sd_proc_read(b->thread->tid, name, &info)) {
    await(b, epoll_fd, false);
    return;
  }
  sd_epoll_member member;
  for (const char *text = sd_buffer_text(&info); sd_parse_epoll_member(&text, &member);)
    await_member(b, member.fd, member.events & EPOLLIN, member.events & EPOLLOUT, depth + 1);
}

static void await_member(const blocked *b, int fd, bool to_read, bool to_write, int depth) {
  const sd_descriptor *known = sd_find_descriptor(b->process, fd);
  bool plain = known && known->kind != SD_FD_OTHER && !sd_is_thorough(b->observer);
  if (!plain && is_kind(b, fd, "anon_inode:[eventpoll]")) {
    await_epoll(b, fd, depth);
    return;
  }
  // With no event asked for, it waits for a hang-up.
  if (to_read || !to_write) await(b, fd, false);
  if (to_write) await(b, fd, true);
}

static void polls(const blocked *b) {
  size_t count = (uint32_t)b->args[1];
  if (count > SET_MAX) return;
  SD_AUTO_FREE struct pollfd *set = sd_alloc(count + 1, sizeof *set);
  if (count && !peek(b, b->args[0], set, count * sizeof *set)) return;
  b->wait->kind = b->wait->timed ? SD_WAIT_SLEEP : SD_WAIT_SIGNAL;
  for (size_t i = 0; i < count; i++)
    if (set[i].fd >= 0)
      await_member(b, set[i].fd, set[i].events & POLLIN, set[i].events & POLLOUT, 0);
}

static void selects(const blocked *b) {
  size_t count = (uint32_t)b->args[0], size = (count + 7) / 8;
  if (count > SET_MAX) return;
  SD_AUTO_FREE uint8_t *bits = sd_alloc(size + 1, 1);
  b->wait->kind = b->wait->timed ? SD_WAIT_SLEEP : SD_WAIT_SIGNAL;
  for (size_t set = 1; set <= 3 && count; set++) {
    if (!b->args[set] || !peek(b, b->args[set], bits, size)) continue;
    for (size_t fd = 0; fd < count; fd++)
      if (bits[fd / 8] >> (fd % 8) & 1) await_member(b, (int)fd, set != 2, set == 2, 0);
  }
}

static void epolls(const blocked *b) { await_epoll(b, (int)b->args[0], 0); }

static void waits_for_child(const blocked *b, pid_t pid) {
  b->wait->kind = SD_WAIT_CHILD;
  b->wait->target = pid > 0 && !b->process->sampler->foreign_ids ? pid : 0;
}
static void wait4s(const blocked *b) { waits_for_child(b, (pid_t)b->args[0]); }
static void waitids(const blocked *b) {
  if ((int)b->args[0] == P_PIDFD) await(b, (int)b->args[1], false);
  else waits_for_child(b, (int)b->args[0] == P_PID ? (pid_t)b->args[1] : 0);
}

static void pauses(const blocked *b) { b->wait->kind = SD_WAIT_SIGNAL; }
static void pauses_or_parks(const blocked *b) {
  pauses(b);
  sd_refine_futex(b->process, b->thread);
}
static void sigwaits(const blocked *b) {
  uint64_t set = 0;
  pauses(b);
  if (peek(b, b->args[0], &set, sizeof set)) b->wait->timed |= (set & SD_SIGNAL_BIT(SIGALRM)) != 0;
}

sd_file_lock sd_whole_file_lock(const uint64_t *args) {
  return (sd_file_lock){.fd = (int)args[0], .exclusive = args[1] & LOCK_EX, .last = UINT64_MAX};
}

bool sd_read_range_lock(pid_t tid, const uint64_t *args, sd_file_lock *out) {
  struct flock range;
  if (!sd_peek(tid, args[2], &range, sizeof range)) return false;
  *out = sd_whole_file_lock(args);
  out->style = (int)args[1] == F_SETLKW || (int)args[1] == F_SETLK ? SD_LOCK_POSIX : SD_LOCK_OFD;
  out->exclusive = range.l_type == F_WRLCK;
  // Any other range is taken for the whole file, which can only add holders.
  if (range.l_whence != SEEK_SET || range.l_len < 0) return true;
  out->first = (uint64_t)range.l_start;
  if (range.l_len) out->last = out->first + (uint64_t)range.l_len - 1;
  return true;
}

static void flocks(const blocked *b) {
  b->wait->kind = SD_WAIT_FILE_LOCK;
  b->wait->lock = sd_whole_file_lock(b->args);
}

static void fcntls(const blocked *b) {
  int command = (int)b->args[1];
  if (command != F_SETLKW && command != F_OFD_SETLKW) return;
  if (sd_read_range_lock(b->thread->tid, b->args, &b->wait->lock))
    b->wait->kind = SD_WAIT_FILE_LOCK;
  else b->thread->activity = SD_HIDDEN;
}

bool sd_read_named_file(pid_t tid, int folder, uint64_t name_address, sd_named_file *out) {
  char *name = memset(out->name, 0, sizeof out->name);
  // Byte by byte, since the name may end just before an unmapped page.
  for (size_t i = 0; i < sizeof out->name - 1 && (i == 0 || name[i - 1]); i++)
    if (!sd_peek(tid, name_address + i, &name[i], 1)) return false;
  char start[48];
  if (name[0] == '/') snprintf(start, sizeof start, "/proc/%d/root", tid);
  else if (folder == AT_FDCWD) snprintf(start, sizeof start, "/proc/%d/cwd", tid);
  else snprintf(start, sizeof start, "/proc/%d/fd/%d", tid, folder);
  memcpy(stpcpy(stpcpy(out->path, start), "/"), name, sizeof out->name);
  return name[0];
}

static void opens_at(const blocked *b, int folder, uint64_t name_address) {
  sd_named_file file;
  struct statx info;
  if (sd_read_named_file(b->thread->tid, folder, name_address, &file) &&
      statx(AT_FDCWD, file.path, AT_STATX_DONT_SYNC, STATX_TYPE, &info) == 0 &&
      S_ISFIFO(info.stx_mode))
    b->wait->kind = SD_WAIT_FIFO_OPEN;
}
static void opens(const blocked *b) { opens_at(b, AT_FDCWD, b->args[0]); }
static void openats(const blocked *b) { opens_at(b, (int)b->args[0], b->args[1]); }

static void uses_ipc(const blocked *b) { b->wait->kind = SD_WAIT_IPC_OBJECT; }
static void futexes(const blocked *b) { sd_decode_futex(b->process, b->thread); }

typedef struct call_rule {
  long number;
  const char *name;
  void (*decode)(const blocked *b);
  // Which argument, counted from 1, is the timeout: a pointer, or milliseconds as an int.
  int timeout_pointer, timeout_ms;
} call_rule;

#define CALL(name, ...)                                                                            \
  { SYS_##name, #name, __VA_ARGS__ }
#define OLD_CALL(name, ...)                                                                        \
  { SD_SYS_##name, #name, __VA_ARGS__ }
static const call_rule rules[] = {
    CALL(futex, futexes),
    CALL(read, reads),
    CALL(readv, reads),
    CALL(recvfrom, reads),
    CALL(recvmsg, reads),
    CALL(recvmmsg, reads, 5),
    CALL(accept, reads),
    CALL(accept4, reads),
    CALL(write, writes),
    CALL(writev, writes),
    CALL(sendto, writes),
    CALL(sendmsg, writes),
    CALL(sendmmsg, writes),
    CALL(sendfile, writes),
    CALL(splice, splices),
    CALL(nanosleep, sleeps),
    CALL(clock_nanosleep, sleeps),
    CALL(ppoll, polls, 3),
    CALL(pselect6, selects, 5),
    CALL(epoll_pwait, epolls, 0, 4),
    CALL(epoll_pwait2, epolls, 4),
    CALL(wait4, wait4s),
    CALL(waitid, waitids),
    CALL(rt_sigsuspend, pauses),
    CALL(rt_sigtimedwait, sigwaits, 3),
    CALL(flock, flocks),
    CALL(fcntl, fcntls),
    CALL(openat, openats),
    CALL(semop, uses_ipc),
    CALL(semtimedop, uses_ipc, 4),
    CALL(msgrcv, uses_ipc),
    CALL(msgsnd, uses_ipc),
    CALL(mq_timedreceive, uses_ipc, 5),
    CALL(mq_timedsend, uses_ipc, 5),
    OLD_CALL(poll, polls, 0, 3),
    OLD_CALL(select, selects, 5),
    OLD_CALL(epoll_wait, epolls, 0, 4),
    OLD_CALL(pause, pauses_or_parks),
    OLD_CALL(open, opens),
};

void sd_decode_wait(sd_observer *observer, sd_hang_process *process, sd_thread *thread) {
  const sd_call *call = &thread->sampler->call;
  sd_wait *wait = &thread->wait;
  bool is_native = sd_has_native_calls(call->sp, call->pc);
  for (const call_rule *rule = rules; rule < rules + SD_COUNT(rules) && is_native; rule++) {
    if (rule->number != call->number) continue;
    memcpy(wait->call, rule->name, strlen(rule->name) + 1);
    if (call->number == SYS_read) wait->size = call->args[2];
    wait->timed = (rule->timeout_pointer && call->args[rule->timeout_pointer - 1]) ||
                  (rule->timeout_ms && (int)call->args[rule->timeout_ms - 1] >= 0);
    rule->decode(&(blocked){observer, process, thread, wait, call->args});
    return;
  }
  snprintf(wait->call, sizeof wait->call, "system call %ld", call->number);
}

bool sd_stop_cuts_short(const sd_call *call) {
  for (const call_rule *rule = rules; rule < rules + SD_COUNT(rules); rule++)
    if (rule->number == call->number && (rule->decode == writes || rule->decode == splices))
      return true;
  return call->number == SYS_recvmmsg ||
         (call->number == SYS_recvfrom && call->args[3] & MSG_WAITALL) ||
         (call->number == SYS_recvmsg && call->args[2] & MSG_WAITALL);
}

bool sd_restarts_unseen(const sd_thread *thread) {
  return thread->activity == SD_BLOCKED && !thread->wait.timed &&
         thread->wait.kind != SD_WAIT_UNKNOWN && !sd_stop_cuts_short(&thread->sampler->call);
}
