#include "process/proc.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>

#include "base/io.h"

enum { PROC_FILE_MAX = 64 << 20 };

void sd_pids_free(sd_pids *pids) {
  free(pids->items);
  *pids = (sd_pids){0};
}

bool sd_pids_contain(const sd_pids *pids, pid_t pid) {
  SD_EACH(member, pids) {
    if (*member == pid) return true;
  }
  return false;
}

bool sd_proc_is_usable(void) {
  char own[16] = "";
  return readlink("/proc/self", own, sizeof own - 1) > 0 && strtol(own, NULL, 10) == getpid();
}

int sd_proc_open(pid_t pid, const char *name) {
  char path[128];
  snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
  return open(path, O_RDONLY | O_CLOEXEC);
}

bool sd_proc_read(pid_t pid, const char *name, sd_buffer *out) {
  sd_buffer_clear(out);
  int fd = sd_proc_open(pid, name);
  if (fd < 0) return false;
  sd_error err;
  sd_status status = sd_read_all(fd, PROC_FILE_MAX, SD_NO_DEADLINE, out, &err);
  close(fd);
  if (status != SD_OK) errno = err.os_error;
  return status == SD_OK;
}

bool sd_proc_parse_stat(const char *text, sd_proc_stat *out) {
  *out = (sd_proc_stat){.pid = (pid_t)strtol(text, NULL, 10)};
  // The name may hold any character, brackets and spaces too.
  const char *name = strchr(text, '(');
  const char *name_end = strrchr(text, ')');
  if (!name || !name_end || name_end < name || name_end[1] != ' ' || !name_end[2]) return false;
  snprintf(out->name, sizeof out->name, "%.*s", (int)(name_end - name - 1), name + 1);
  out->state = name_end[2];

  uint64_t fields[53] = {0}; // numbered as in proc(5)
  size_t number = 4;
  for (const char *at = name_end + 3; number < SD_COUNT(fields); number++) {
    char *end = NULL;
    fields[number] = strtoull(at, &end, 10);
    if (end == at) break;
    at = end;
  }
  out->parent = (pid_t)fields[4];
  out->session = (pid_t)fields[6];
  out->flags = (unsigned)fields[9];
  out->reaped_faults = fields[11];
  out->thread_count = (int)fields[20];
  out->start_ticks = fields[22];
  out->virtual_bytes = fields[23];
  out->resident_pages = fields[24];
  out->wait_status = (int)fields[52];
  return number > 24;
}

bool sd_proc_read_stat(pid_t pid, sd_proc_stat *out) {
  SD_AUTO_BUFFER text = {0};
  return sd_proc_read(pid, "stat", &text) && sd_proc_parse_stat(sd_buffer_text(&text), out);
}

bool sd_proc_list_numbers(const char *folder, sd_pids *out) {
  DIR *entries = opendir(folder);
  if (!entries) return false;
  for (struct dirent *entry = readdir(entries); entry; entry = readdir(entries))
    if (isdigit((unsigned char)entry->d_name[0]))
      *SD_PUSH(out) = (pid_t)strtol(entry->d_name, NULL, 10);
  closedir(entries);
  return true;
}

bool sd_is_alive(pid_t tid) {
  sd_proc_stat stat;
  // /proc may hide other users' processes.
  if (!sd_proc_read_stat(tid, &stat)) return kill(tid, 0) == 0 || errno == EPERM;
  return stat.state != 'Z' && stat.state != 'X';
}

void sd_proc_command(pid_t pid, sd_strings *out) {
  SD_AUTO_BUFFER text = {0};
  if (!sd_proc_read(pid, "cmdline", &text)) return;
  const char *words = sd_buffer_text(&text);
  for (size_t at = 0; at < text.size; at += strlen(words + at) + 1)
    sd_strings_add(out, "%s", words + at);
}

void sd_proc_take_name(const char *name) {
  prctl(PR_SET_NAME, name);
  SD_AUTO_BUFFER line = {0};
  if (!sd_proc_is_usable() || !sd_proc_read(getpid(), "cmdline", &line)) return;
  if (strcmp(sd_buffer_text(&line), program_invocation_name) != 0) return;
  memset(program_invocation_name, 0, line.size);
  snprintf(program_invocation_name, line.size, "%s", name);
}
