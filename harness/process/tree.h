// tree.h: which processes and threads there are. These append to `out`.
#pragma once

#include "process/proc.h"

// Every process that /proc shows us.
void sd_proc_all(sd_pids *out);
// In order of creation.
void sd_proc_threads(pid_t pid, sd_pids *out);

// Whether the kernel lists each thread's children. Otherwise all of /proc is read to find them.
bool sd_proc_lists_children(void);
// Only where it does.
void sd_proc_thread_children(pid_t pid, pid_t tid, sd_pids *out);
void sd_proc_children(pid_t pid, sd_pids *out);
// Parents come before their children, and zombies count. `pid` itself is left out.
void sd_proc_descendants(pid_t pid, sd_pids *out);
