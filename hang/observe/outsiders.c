// Processes that are not in the tree but hold the other end of one of its waits. Under a command
// they make the wait one that might still end; when attached to a pid they are followed.
#include <sys/stat.h>

#include "base/sorted.h"
#include "hang/observe/sampler.h"

enum { FOLLOWED_MAX = 256 };
static const double SCAN_INTERVAL_S = 0.25, RESCAN_INTERVAL_S = 3;

typedef struct interests {
  sd_outside_ends ends; // the direction is the one that would end the wait
  bool files, memory;
} interests;

// A job inherits our descriptors, whose other ends belong to whoever started us.
void sd_note_own_descriptors(sd_observer *observer) {
  SD_AUTO_PIDS fds = {0};
  sd_list_descriptors(getpid(), &fds);
  SD_EACH(fd, &fds) {
    sd_descriptor own;
    if (!sd_describe_descriptor(getpid(), *fd, true, &own)) continue;
    if (own.object && own.kind != SD_FD_FILE)
      *SD_PUSH(&observer->own) = (sd_outside_end){own.object, true, true};
    free(own.path);
  }
  SD_SORT(&observer->own, object);
}

static bool has_end(const sd_outside_ends *ends, sd_outside_end wanted) {
  SD_EACH_WITH(end, ends, object, wanted.object) {
    if ((wanted.readable && end->readable) || (wanted.writable && end->writable)) return true;
  }
  return false;
}

static bool is_held_outside(const sd_observer *observer, uint64_t object, bool by_reader,
                            bool by_writer) {
  sd_outside_end wanted = {object, by_reader, by_writer};
  return has_end(&observer->own, wanted) || has_end(&observer->outside, wanted);
}

static void want(interests *wanted, const sd_observer *observer, const sd_descriptor *descriptor,
                 bool writes) {
  uint64_t other_end = descriptor ? sd_other_end(&observer->snapshot, descriptor) : 0;
  if (!other_end || is_held_outside(observer, other_end, true, true)) return;
  *SD_PUSH(&wanted->ends) = (sd_outside_end){other_end, writes, !writes};
  wanted->files |= descriptor->path != NULL;
}

static interests list_interests(const sd_observer *observer) {
  interests wanted = {0};
  SD_EACH(process, &observer->snapshot.processes) {
    SD_EACH(thread, &process->threads) {
      const sd_wait *wait = &thread->wait;
      SD_EACH(awaited, &wait->fds)
        want(&wanted, observer, sd_find_descriptor(process, awaited->fd), awaited->writes);
      if (sd_waits_for(thread, SD_WAIT_FILE_LOCK))
        want(&wanted, observer, sd_find_descriptor(process, wait->lock.fd), false);
      SD_EACH(memory, &process->memories) {
        if (memory->object != wait->memory && thread->activity != SD_SPINNING) continue;
        *SD_PUSH(&wanted.ends) = (sd_outside_end){memory->object, true, true};
        // Whoever has a descriptor for it can map it later.
        wanted.memory = wanted.files = true;
      }
    }
  }
  SD_SORT(&wanted.ends, object);
  return wanted;
}

// Appends what the process holds of what is wanted.
static void scan_process(sd_observer *observer, const interests *wanted, pid_t pid) {
  SD_AUTO_PIDS fds = {0};
  sd_list_descriptors(pid, &fds);
  SD_EACH(fd, &fds) {
    sd_descriptor held;
    if (!sd_describe_descriptor(pid, *fd, wanted->files, &held)) continue;
    sd_outside_end end = {held.object, held.readable, held.writable};
    if (has_end(&wanted->ends, end)) *SD_PUSH(&observer->outside) = end;
    free(held.path);
  }
  if (!wanted->memory || !sd_proc_read(pid, "maps", &observer->text)) return;
  sd_mapping mapping;
  for (const char *text = sd_buffer_text(&observer->text); sd_parse_mapping(&text, &mapping);) {
    sd_outside_end end = {mapping.object, true, true};
    if (mapping.shared && has_end(&wanted->ends, end)) *SD_PUSH(&observer->outside) = end;
  }
}

// Our own ancestors wait for us, and will move once we have finished.
static bool may_follow(const sd_observer *observer, pid_t pid) {
  if (observer->job || observer->to_follow.count >= FOLLOWED_MAX) return false;
  sd_proc_stat stat = {.parent = getpid()};
  while (stat.parent != pid && stat.parent > 0 && sd_proc_read_stat(stat.parent, &stat)) continue;
  char theirs[32], roots[32];
  snprintf(theirs, sizeof theirs, "/proc/%d", pid);
  snprintf(roots, sizeof roots, "/proc/%d", observer->snapshot.root);
  struct stat owner, root_owner;
  return stat.parent != pid && lstat(theirs, &owner) == 0 && lstat(roots, &root_owner) == 0 &&
         owner.st_uid == root_owner.st_uid;
}

void sd_find_outsiders(sd_observer *observer) {
  const sd_snapshot *snapshot = &observer->snapshot;
  double age_s = snapshot->watched_s - observer->outsiders_at_s;
  // An outsider may have let go since.
  bool stale = observer->outside.count > 0 && age_s >= RESCAN_INTERVAL_S;
  observer->unfollowed |= !observer->job && observer->newly_settled;
  bool due = age_s >= SCAN_INTERVAL_S && (sd_is_thorough(observer) || observer->unfollowed);
  if (!due && !stale && !observer->just_followed) return;
  observer->outsiders_at_s = snapshot->watched_s;
  observer->outside.count = 0;
  observer->unfollowed = false;
  interests wanted = list_interests(observer);
  SD_AUTO_PIDS everyone = {0};
  if (wanted.ends.count) sd_proc_all(&everyone);
  SD_EACH(pid, &everyone) {
    size_t before = observer->outside.count;
    if (!sd_find_process(snapshot, *pid)) scan_process(observer, &wanted, *pid);
    if (observer->outside.count > before && may_follow(observer, *pid))
      *SD_PUSH(&observer->to_follow) = *pid;
  }
  SD_SORT(&observer->outside, object);
  // Their ends count as outside until the next look has taken them in and scanned again.
  observer->just_followed = observer->to_follow.count > 0;
  free(wanted.ends.items);
}

void sd_mark_outside_ends(sd_observer *observer) {
  sd_snapshot *snapshot = &observer->snapshot;
  SD_EACH(process, &snapshot->processes) {
    SD_EACH(descriptor, &process->descriptors) {
      descriptor->outside = is_held_outside(observer, sd_other_end(snapshot, descriptor),
                                            descriptor->writable, descriptor->readable);
    }
    SD_EACH(memory, &process->memories)
      memory->outside = is_held_outside(observer, memory->object, true, true);
  }
}
