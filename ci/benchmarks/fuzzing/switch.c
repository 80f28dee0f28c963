// Linked into the mutated targets, without instrumentation. It reads three variables:
//   MUTANT          the place to switch on
//   MUTANT_REACHED  a file with a byte for each place, which any process sets when it gets there
//   MUTANT_CPU_S    the CPU time after which fuzzing stops, with that of the children
#include "switch.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"

static long chosen = -1;
static char *reached;
static double budget_s;

__attribute__((constructor(101))) static void read_environment(void) {
  const char *place = getenv("MUTANT"), *path = getenv("MUTANT_REACHED");
  const char *seconds = getenv("MUTANT_CPU_S");
  if (place) chosen = strtol(place, NULL, 10);
  if (seconds) budget_s = strtod(seconds, NULL);
  if (!path) return;
  int fd = open(path, O_RDWR);
  reached = mmap(NULL, (size_t)lseek(fd, 0, SEEK_END), PROT_WRITE, MAP_SHARED, fd, 0);
  if (reached == MAP_FAILED) abort();
  close(fd);
}

int mutant(int place) {
  if (reached) reached[place] = 1;
  return place == chosen;
}

void mutant_empty(const mutant_scope *scope) {
  if (mutant(scope->place)) memset(scope->variable, scope->empty_byte, scope->size);
}

void mutant_unlock(const mutant_hold *hold) {
  if (!mutant(hold->place)) pthread_mutex_unlock(hold->mutex);
}

static double cpu_seconds(int whose) {
  struct rusage usage;
  getrusage(whose, &usage);
  return (double)(usage.ru_utime.tv_sec + usage.ru_stime.tv_sec) +
         (double)(usage.ru_utime.tv_usec + usage.ru_stime.tv_usec) / 1e6;
}

// The benchmark takes the linker's --wrap options from the lines that start with WRAP. The real
// function is weak, since CMake's test programs are linked with this file too.
#define WRAP(type, name, parameters)                                                               \
  __attribute__((weak)) type __real_##name parameters;                                             \
  type __wrap_##name parameters;                                                                   \
  type __wrap_##name parameters

// The budget starts after the first input, which sets the target up.
WRAP(int, LLVMFuzzerTestOneInput, (const uint8_t *data, size_t size)) {
  static double end_s;
  int result = __real_LLVMFuzzerTestOneInput(data, size);
  if (budget_s == 0) return result;
  double now_s = cpu_seconds(RUSAGE_SELF) + cpu_seconds(RUSAGE_CHILDREN);
  if (end_s == 0) end_s = now_s + budget_s;
  if (now_s > end_s) _exit(0);
  return result;
}

// A mutant may signal any pid, and must reach no process outside its own session.
WRAP(int, kill, (pid_t pid, int signal)) {
  if (pid != -1) {
    pid_t session = getsid(abs(pid));
    if (session < 0 || session == getsid(0)) return __real_kill(pid, signal);
  }
  errno = EPERM;
  return -1;
}

// Nor may it change files outside its own folder: it gets a path that nobody can write.
static const char *confine(const char *path) {
  char folder[PATH_MAX];
  bool is_inside = getcwd(folder, sizeof folder) && strncmp(path, folder, strlen(folder)) == 0;
  return is_inside ? path : "/proc/outside";
}

WRAP(bool, sd_remove_tree, (const char *path)) { return __real_sd_remove_tree(confine(path)); }

WRAP(sd_status, sd_make_dirs, (const char *path, sd_error *err)) {
  return __real_sd_make_dirs(confine(path), err);
}

WRAP(sd_status, sd_write_file, (const char *path, sd_bytes contents, sd_error *err)) {
  return __real_sd_write_file(confine(path), contents, err);
}
