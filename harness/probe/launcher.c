#include "probe/launcher.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "process/holders.h"
#include "process/scratch.h"
#include "process/sockets.h"

static int open_log(const sd_launcher *launcher, int flags) {
  SD_AUTO_FREE char *path = sd_format("%s/stderr", launcher->folder);
  return open(path, flags | O_CLOEXEC, 0600);
}

sd_status sd_launcher_start(sd_launcher *launcher, const char *const *env, sd_error *err) {
  sd_launcher_stop(launcher);
  if (!*launcher->folder) SD_TRY(sd_scratch_dir("server", launcher->folder, err));
  SD_AUTO_FREE char *temporary = sd_format("%s/tmp", launcher->folder);
  SD_TRY(sd_make_dirs(temporary, err));
  SD_AUTO_FD log = open_log(launcher, O_WRONLY | O_CREAT | O_TRUNC | O_APPEND);
  if (log < 0) return sd_fail_errno(err, "cannot make a log in %s", launcher->folder);

  SD_AUTO_STRINGS variables = {0};
  sd_strings_add(&variables, "TMPDIR=%s", temporary);
  if (env) sd_strings_add_all(&variables, env);
  // In a group of its own, so that Ctrl-C does not pass for a fault of the server's.
  sd_spawn_options options = {.argv = (const char *[]){"/bin/sh", "-c", launcher->command, NULL},
                              .env = sd_strings_argv(&variables),
                              .stdin_fd = SD_FD_NULL,
                              .stderr_fd = log,
                              .own_group = true};
  return sd_job_start(&options, &launcher->job, err);
}

void sd_launcher_stop(sd_launcher *launcher) { sd_job_free(SD_MOVE(launcher->job)); }

bool sd_launcher_has_failed(sd_launcher *launcher) {
  sd_job *job = launcher->job;
  return job && sd_job_exited(job) && sd_job_wait_status(job) != 0 && sd_job_fd(job) < 0;
}

pid_t sd_launcher_listener(const sd_launcher *launcher, uint16_t port) {
  SD_AUTO_PIDS members = {0};
  if (!launcher->job || port == 0) return 0;
  sd_job_members(launcher->job, &members);
  return sd_socket_holder(sd_listener_inode(port), &members).pid;
}

static bool is_shell(pid_t pid) {
  static const char *const shells[] = {"sh", "dash", "bash", "ash", "ksh", "zsh", "busybox"};
  char program[PATH_MAX] = "";
  SD_AUTO_FREE char *link = sd_format("/proc/%d/exe", pid);
  if (readlink(link, program, sizeof program - 1) < 0) return false;
  for (size_t i = 0; i < SD_COUNT(shells); i++)
    if (strcmp(sd_base_name(program), shells[i]) == 0) return true;
  return false;
}

pid_t sd_launcher_program(const sd_launcher *launcher, uint16_t port) {
  pid_t program = sd_launcher_listener(launcher, port);
  sd_proc_stat stat;
  while (program && sd_proc_read_stat(program, &stat) &&
         stat.parent != sd_job_keeper(launcher->job) && stat.parent > 1 && !is_shell(stat.parent))
    program = stat.parent;
  return program;
}

void sd_launcher_signal_all(const sd_launcher *launcher, int signal_number) {
  SD_AUTO_PIDS members = {0};
  sd_job_members(launcher->job, &members);
  SD_EACH(member, &members) kill(*member, signal_number);
}

void sd_launcher_clear_log(const sd_launcher *launcher) {
  int log = launcher->job ? open_log(launcher, O_WRONLY | O_TRUNC) : -1;
  sd_close(&log);
}

void sd_launcher_last_words(const sd_launcher *launcher, size_t count, sd_strings *out) {
  char tail[2048] = "";
  struct stat about;
  SD_AUTO_FD log = launcher->job ? open_log(launcher, O_RDONLY) : -1;
  if (log < 0 || fstat(log, &about) != 0) return;
  off_t room = sizeof tail - 1;
  if (pread(log, tail, (size_t)room, about.st_size > room ? about.st_size - room : 0) <= 0) return;
  SD_AUTO_STRINGS lines = {0};
  char *rest = NULL;
  for (char *line = strtok_r(tail, "\n", &rest); line; line = strtok_r(NULL, "\n", &rest))
    sd_strings_add(&lines, "%s", line);
  for (size_t i = lines.count > count ? lines.count - count : 0; i < lines.count; i++)
    sd_strings_add(out, "%s", lines.items[i]);
}
