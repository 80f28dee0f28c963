#include "runtime/rpc/poller.h"

#include <errno.h>
#include <sys/epoll.h>

enum { LARGE_SET = 64, EVENTS_MAX = 1024 };

// What epoll was last told about a descriptor. Linux gives poll's and epoll's events the same bits.
typedef struct record {
  uint64_t turn; // 0 for never
  size_t entry;
  short events;
} record;

void mrt_poller_free(mrt_poller *poller) {
  sd_close(&poller->epoll);
  sd_buffer_free(&poller->records);
}

static record *record_of(mrt_poller *poller, int fd) {
  sd_buffer *records = &poller->records;
  size_t needed = ((size_t)fd + 1) * sizeof(record);
  if (needed > records->size) {
    uint8_t *room = sd_buffer_reserve(records, needed - records->size);
    if (!room) return NULL;
    memset(room, 0, needed - records->size);
    sd_buffer_commit(records, needed - records->size);
  }
  return (record *)records->data + fd;
}

static bool tell_epoll(int epoll, const struct pollfd *entry) {
  struct epoll_event event = {(uint16_t)entry->events, {.u64 = (uint64_t)entry->fd}};
  return epoll_ctl(epoll, EPOLL_CTL_ADD, entry->fd, &event) == 0 ||
         (errno == EEXIST && epoll_ctl(epoll, EPOLL_CTL_MOD, entry->fd, &event) == 0);
}

static bool bring_up_to_date(mrt_poller *poller, const struct pollfd *entries, size_t count) {
  if (poller->epoll < 0 && (poller->epoll = epoll_create1(EPOLL_CLOEXEC)) < 0) return false;
  for (size_t i = 0; i < count; i++) {
    record *known = record_of(poller, entries[i].fd);
    if (!known) return false;
    bool unchanged =
        known->turn > 0 && known->turn == poller->turn - 1 && known->events == entries[i].events;
    if (!unchanged && !tell_epoll(poller->epoll, &entries[i])) return false;
    *known = (record){poller->turn, i, entries[i].events};
  }
  return true;
}

int mrt_poller_wait(mrt_poller *poller, struct pollfd *entries, size_t count, int timeout_ms,
                    const sigset_t *mask) {
  poller->turn++;
  if (count < LARGE_SET || !poller->descriptors_are_stable ||
      !bring_up_to_date(poller, entries, count)) {
    struct timespec timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000000L};
    return ppoll(entries, count, timeout_ms < 0 ? NULL : &timeout, mask);
  }
  struct epoll_event events[EVENTS_MAX];
  int ready = epoll_pwait(poller->epoll, events, EVENTS_MAX, timeout_ms, mask);
  for (int i = 0; i < ready; i++) {
    int fd = (int)events[i].data.u64;
    const record *known = (record *)poller->records.data + fd;
    if (known->turn == poller->turn) entries[known->entry].revents = (short)events[i].events;
    else epoll_ctl(poller->epoll, EPOLL_CTL_DEL, fd, NULL); // open, but no longer watched
  }
  return ready;
}
