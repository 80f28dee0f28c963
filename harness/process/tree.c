#include "process/tree.h"

#include <stdio.h>

void sd_proc_all(sd_pids *out) { sd_proc_list_numbers("/proc", out); }

void sd_proc_threads(pid_t pid, sd_pids *out) {
  char folder[64];
  snprintf(folder, sizeof folder, "/proc/%d/task", pid);
  sd_proc_list_numbers(folder, out);
}

// It needs CONFIG_PROC_CHILDREN.
bool sd_proc_lists_children(void) { return access("/proc/thread-self/children", F_OK) == 0; }

void sd_proc_thread_children(pid_t pid, pid_t tid, sd_pids *out) {
  char name[64];
  snprintf(name, sizeof name, "task/%d/children", tid);
  SD_AUTO_BUFFER text = {0};
  if (!sd_proc_read(pid, name, &text)) return;
  char *end = NULL;
  for (long child = strtol(sd_buffer_text(&text), &end, 10); child > 0;
       child = strtol(end, &end, 10))
    *SD_PUSH(out) = (pid_t)child;
}

static void children_by_scanning(pid_t pid, sd_pids *out) {
  SD_AUTO_PIDS all = {0};
  sd_proc_all(&all);
  SD_EACH(other, &all) {
    sd_proc_stat stat;
    if (sd_proc_read_stat(*other, &stat) && stat.parent == pid) *SD_PUSH(out) = *other;
  }
}

void sd_proc_children(pid_t pid, sd_pids *out) {
  if (!sd_proc_lists_children()) {
    children_by_scanning(pid, out);
    return;
  }
  SD_AUTO_PIDS threads = {0};
  sd_proc_threads(pid, &threads);
  SD_EACH(tid, &threads) sd_proc_thread_children(pid, *tid, out);
}

void sd_proc_descendants(pid_t pid, sd_pids *out) {
  size_t next = out->count;
  sd_proc_children(pid, out);
  while (next < out->count) sd_proc_children(out->items[next++], out);
}
