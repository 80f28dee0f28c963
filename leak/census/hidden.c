// Processes of the tree that /proc does not show. They get a lifetime without series, so that the
// verdict can name them.
#include "leak/census/internal.h"
#include "process/tree.h"

bool sd_proc_hides_processes(void) {
  SD_AUTO_BUFFER mounts = {0};
  return sd_proc_read(getpid(), "mounts", &mounts) && strstr(sd_buffer_text(&mounts), "hidepid=");
}

static void note_if_hidden(sd_census *census, pid_t pid, pid_t parent) {
  sd_proc_stat stat;
  if (sd_census_member(census, pid) || sd_proc_read_stat(pid, &stat) || !sd_is_alive(pid)) return;
  sd_history *history = &census->history;
  SD_EACH(known, &census->hidden) {
    if ((*known)->pid != pid) continue;
    (*known)->last_sample = history->samples.count - 1;
    return;
  }
  sd_lifetime *lifetime = sd_history_add_lifetime(history, pid, "hidden");
  lifetime->parent = parent;
  lifetime->unseen = sd_copy_text(
      census->proc_hides
          ? "nothing was counted, because /proc hides it from us\n  Mount /proc without hidepid, "
            "or run shakedown as the user of that process"
          : "nothing was counted, because it is not in /proc\n  Mount /proc for this pid "
            "namespace");
  *SD_PUSH(&census->hidden) = lifetime;
}

static void look_among_children(sd_census *census, pid_t parent) {
  SD_AUTO_PIDS children = {0};
  sd_proc_children(parent, &children);
  SD_EACH(child, &children) note_if_hidden(census, *child, parent);
}

void sd_census_find_hidden(sd_census *census) {
  note_if_hidden(census, census->root, 0);
  if (census->proc_hides && census->keeper) look_among_children(census, census->keeper);
  for (const sd_member *process = census->processes; census->proc_hides && process;
       process = process->hh.next)
    if (process->lifetime) look_among_children(census, process->pid);
  size_t kept = 0;
  SD_EACH(lifetime, &census->hidden) {
    if ((*lifetime)->last_sample == census->history.samples.count - 1)
      census->hidden.items[kept++] = *lifetime;
  }
  census->hidden.count = kept;
}
