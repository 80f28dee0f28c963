// Records who started each process, and carries the shim into it. An exec may follow vfork, so
// nothing here calls malloc.
#include <alloca.h>
#include <errno.h>
#include <spawn.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "leak/shim/shim.h"

static void note_origin(pid_t pid, pid_t creator, uint32_t site) {
  shim_shared->origins[pid % SD_ORIGINS] = (sd_origin){pid, creator, site};
}

static void note_child(pid_t child, shim_caller caller) {
  if (child <= 0) return;
  SHIM_ENTER(counting);
  if (counting) note_origin(child, shim_process->pid, shim_site(SD_RESOURCE_PROCESS, caller));
}

void shim_note_own_origin(void) {
  pid_t pid = getpid(), parent = getppid();
  const sd_origin *known = &shim_shared->origins[pid % SD_ORIGINS];
  if (known->pid == pid && known->creator == parent) return;
  for (uint32_t slot = 0; slot < shim_shared->slots_used && slot < SD_SLOTS; slot++) {
    const sd_owner *owner = &shim_shared->owners[slot];
    if (owner->pid == parent && owner->shell_site) note_origin(pid, parent, owner->shell_site);
  }
}

SHIM_EXPORT pid_t fork(void) {
  pid_t child = SHIM_NEXT(fork)();
  note_child(child, SHIM_CALLER);
  return child;
}

static void note_shell(shim_caller caller) {
  SHIM_ENTER(counting);
  if (counting) shim_process->owner->shell_site = shim_site(SD_RESOURCE_PROCESS, caller);
}

SHIM_EXPORT int system(const char *command) {
  note_shell(SHIM_CALLER);
  return SHIM_NEXT(system)(command);
}

SHIM_EXPORT FILE *popen(const char *command, const char *mode) {
  note_shell(SHIM_CALLER);
  FILE *stream = SHIM_NEXT(popen)(command, mode);
  if (stream) shim_made_fd(fileno(stream), SHIM_CALLER);
  return stream;
}

#define SPAWNS(name)                                                                               \
  SHIM_EXPORT int name(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,    \
                       const posix_spawnattr_t *attributes, char *const argv[],                    \
                       char *const env[]) {                                                        \
    pid_t unwanted;                                                                                \
    if (!pid) pid = &unwanted;                                                                     \
    int result = SHIM_NEXT(name)(pid, path, actions, attributes, argv, shim_carry(env));           \
    if (result == 0) note_child(*pid, SHIM_CALLER);                                                \
    return result;                                                                                 \
  }
SPAWNS(posix_spawn)
SPAWNS(posix_spawnp)

// glibc has these from 2.39. A program that looks for them on an older one finds ours, and is told
// what glibc would tell it on an old kernel.
pid_t pidfd_getpid(int pidfd); // NOLINT(readability-redundant-declaration)

static void note_pidfd_child(int pidfd, shim_caller caller) {
  int saved = errno;
  note_child(SHIM_NEXT(pidfd_getpid)(pidfd), caller);
  errno = saved;
  shim_made_fd(pidfd, caller);
}

#define SPAWNS_WITH_PIDFD(name)                                                                    \
  SHIM_EXPORT int name(int *, const char *, const posix_spawn_file_actions_t *,                    \
                       const posix_spawnattr_t *, char *const[], char *const[]);                   \
  int name(int *pidfd, const char *path, const posix_spawn_file_actions_t *actions,                \
           const posix_spawnattr_t *attributes, char *const argv[], char *const env[]) {           \
    __typeof__(&(name)) next = SHIM_NEXT(name);                                                    \
    int result = next ? next(pidfd, path, actions, attributes, argv, shim_carry(env)) : ENOSYS;    \
    if (result == 0 && pidfd) note_pidfd_child(*pidfd, SHIM_CALLER);                               \
    return result;                                                                                 \
  }
SPAWNS_WITH_PIDFD(pidfd_spawn)
SPAWNS_WITH_PIDFD(pidfd_spawnp)

// vfork cannot be wrapped, but its child still runs on the stack that called it.
static void note_vfork(shim_caller caller) {
  if (!shim_counts || !shim_process->generation || getpid() == shim_process->pid) return;
  SHIM_ENTER(counting);
  if (counting) note_origin(getpid(), shim_process->pid, shim_site(SD_RESOURCE_PROCESS, caller));
}

static int execute(const char *path, bool search, char *const *argv, char *const *env,
                   shim_caller caller) {
  note_vfork(caller);
  return (search ? SHIM_NEXT(execvpe) : SHIM_NEXT(execve))(path, argv, shim_carry(env));
}

SHIM_EXPORT int execve(const char *path, char *const argv[], char *const env[]) {
  return execute(path, false, argv, env, SHIM_CALLER);
}
SHIM_EXPORT int execvpe(const char *path, char *const argv[], char *const env[]) {
  return execute(path, true, argv, env, SHIM_CALLER);
}
SHIM_EXPORT int execv(const char *path, char *const argv[]) {
  return execute(path, false, argv, environ, SHIM_CALLER);
}
SHIM_EXPORT int execvp(const char *path, char *const argv[]) {
  return execute(path, true, argv, environ, SHIM_CALLER);
}
SHIM_EXPORT int fexecve(int fd, char *const argv[], char *const env[]) {
  note_vfork(SHIM_CALLER);
  return SHIM_NEXT(fexecve)(fd, argv, shim_carry(env));
}

// libc has it only from 2.34.
SHIM_EXPORT int execveat(int at, const char *path, char *const argv[], char *const env[],
                         int flags) {
  note_vfork(SHIM_CALLER);
  errno = (int)-SHIM_SYSCALL(SYS_execveat, at, path, argv, shim_carry(env), flags);
  return -1;
}

static int execute_list(const char *path, bool search, bool has_env, const char *first,
                        va_list rest, shim_caller caller) {
  va_list counting;
  va_copy(counting, rest);
  size_t count = 1;
  for (const char *word = first; word; word = va_arg(counting, const char *)) count++;
  va_end(counting);
  char **argv = alloca(count * sizeof *argv);
  argv[0] = (char *)first;
  for (size_t i = 1; i < count; i++) argv[i] = va_arg(rest, char *);
  return execute(path, search, argv, has_env ? va_arg(rest, char **) : environ, caller);
}

#define EXECUTES_LIST(name, search, has_env)                                                       \
  SHIM_EXPORT int name(const char *path, const char *first, ...) {                                 \
    va_list rest;                                                                                  \
    va_start(rest, first);                                                                         \
    int result = execute_list(path, search, has_env, first, rest, SHIM_CALLER);                    \
    va_end(rest);                                                                                  \
    return result;                                                                                 \
  }
EXECUTES_LIST(execl, false, false)
EXECUTES_LIST(execlp, true, false)
EXECUTES_LIST(execle, false, true)
