#include "watch/inherited.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "process/descriptors.h"

// As /dev/fd/63 does, or - for standard output.
static bool names(const char *path, int fd) {
  if (strcmp(path, "-") == 0) return fd == STDOUT_FILENO;
  struct stat named, own;
  return stat(path, &named) == 0 && fstat(fd, &own) == 0 && named.st_dev == own.st_dev &&
         named.st_ino == own.st_ino;
}

static bool is_named(const sd_arguments *arguments, int fd) {
  for (size_t i = 0; i < arguments->given_count; i++) {
    const sd_given_option *given = &arguments->given[i];
    if (given->option->type == SD_OPTION_PATH && names(given->value, fd)) return true;
  }
  return false;
}

void sd_release_descriptors(const sd_arguments *arguments, bool relays_output) {
  SD_AUTO_PIDS fds = {0};
  if (sd_proc_is_usable()) sd_list_descriptors(getpid(), &fds);
  SD_AUTO_FD nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
  SD_EACH(fd, &fds) {
    // All that we open ourselves is close-on-exec.
    bool is_inherited = fcntl(*fd, F_GETFD) == 0;
    bool is_needed = *fd == STDERR_FILENO || (*fd == STDOUT_FILENO && relays_output);
    if (is_inherited && !is_needed && !is_named(arguments, *fd)) dup3(nothing, *fd, O_CLOEXEC);
  }
}

void sd_release_limits(void) {
  static const int resources[] = {RLIMIT_CPU, RLIMIT_NOFILE, RLIMIT_AS, RLIMIT_DATA, RLIMIT_NPROC};
  for (size_t i = 0; i < SD_COUNT(resources); i++) {
    struct rlimit limit;
    if (getrlimit((__rlimit_resource_t)resources[i], &limit) != 0) continue;
    limit.rlim_cur = limit.rlim_max;
    setrlimit((__rlimit_resource_t)resources[i], &limit);
  }
}
