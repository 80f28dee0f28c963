// How much more of each resource there can be before something fails.
#include <math.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <sys/sysinfo.h>

#include "base/file.h"
#include "leak/census/internal.h"

// Keeps the tighter one. A room that is not a number is not known.
static void offer(sd_limit *limit, const char *name, double room) {
  if (isfinite(room) && (!limit->name || room < limit->room))
    *limit = (sd_limit){name, fmax(room, 0)};
}

static double resource_limit(pid_t pid, __rlimit_resource_t resource) {
  struct rlimit limit;
  bool limited = prlimit(pid, resource, NULL, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY;
  return limited ? (double)limit.rlim_cur : NAN;
}

static void read_device_limit(const sd_census *census, sd_member *process) {
  double room = process->slot < 0 ? 0 : (double)census->shared->owners[process->slot].device_bytes;
  if (room == 0) return;
  for (const sd_counter *counter = process->counters; counter; counter = counter->hh.next)
    if (counter->key.resource == SD_RESOURCE_CL_BUFFER)
      room -= (double)counter->amount.of[SD_BYTES];
  process->lifetime->device_limit = (sd_limit){"the end of its device's memory", fmax(room, 0)};
}

void sd_read_process_limits(const sd_census *census, sd_member *process) {
  read_device_limit(census, process);
  double fds = resource_limit(process->pid, RLIMIT_NOFILE) - (double)process->fd_count;
  double addresses = resource_limit(process->pid, RLIMIT_AS) - (double)process->stat.virtual_bytes;
  if (isfinite(fds))
    process->lifetime->fd_limit = (sd_limit){"its limit on descriptors (ulimit -n)", fmax(fds, 0)};
  if (isfinite(addresses))
    process->lifetime->address_limit =
        (sd_limit){"its limit on address space (ulimit -v)", fmax(addresses, 0)};
}

// The number after `label` in a file.
static double read_number(const char *folder, const char *name, const char *label) {
  SD_AUTO_FREE char *path = sd_format("%s/%s", folder, name);
  SD_AUTO_BUFFER text = {0};
  sd_error ignored;
  if (sd_read_file(path, 1 << 16, &text, &ignored) != SD_OK) return NAN;
  const char *found = strstr(sd_buffer_text(&text), label);
  char *end = NULL;
  double number = found ? strtod(found + strlen(label), &end) : 0;
  return found && end != found + strlen(label) ? number : NAN;
}

static void read_cgroup_limits(sd_history *history, pid_t pid) {
  static const char root[] = "/sys/fs/cgroup";
  SD_AUTO_BUFFER text = {0};
  if (!sd_proc_read(pid, "cgroup", &text) && !sd_proc_read(getpid(), "cgroup", &text)) return;
  const char *own = strstr(sd_buffer_text(&text), "0::");
  if (!own) return;
  SD_AUTO_FREE char *folder = sd_format("%s%.*s", root, (int)strcspn(own + 3, "\n"), own + 3);
  for (; strlen(folder) >= strlen(root); *strrchr(folder, '/') = '\0') {
    offer(&history->memory_limit, "the memory limit of its cgroup",
          read_number(folder, "memory.max", "") - read_number(folder, "memory.stat", "anon "));
    offer(&history->task_limit, "the task limit of its cgroup",
          read_number(folder, "pids.max", "") - read_number(folder, "pids.current", ""));
  }
}

void sd_read_machine_limits(sd_history *history) {
  offer(&history->memory_limit, "the end of this machine's memory",
        1024 * read_number("/proc", "meminfo", "MemAvailable:"));
  struct sysinfo machine = {0};
  sysinfo(&machine);
  offer(&history->task_limit, "the kernel's limit on tasks (pid_max)",
        read_number("/proc/sys/kernel", "pid_max", "") - machine.procs);
  offer(&history->task_limit, "the limit on tasks (ulimit -u)",
        resource_limit(0, RLIMIT_NPROC) - machine.procs);
  read_cgroup_limits(history, history->lifetimes.items[0]->pid);
  struct statvfs disk;
  if (statvfs(sd_temp_root(), &disk) != 0) return;
  offer(&history->disk_limit, "the end of the temporary directory's space",
        (double)disk.f_bavail * (double)disk.f_frsize);
  if (disk.f_files)
    offer(&history->file_limit, "the temporary directory's last inode", (double)disk.f_favail);
}
