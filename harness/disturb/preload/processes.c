// Making processes and threads, waiting for them, and carrying the library through exec.
#include <alloca.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "disturb/preload/preload.h"

enum { ENTRIES_MAX = 2048, PRELOAD_SIZE_MAX = 2048 };

static pid_t adopted(pid_t child) {
  adopt(child);
  return child;
}

EXPORT pid_t fork(void) { return WAKES(AT_POINT(adopted(NEXT(fork)()), -1, "fork", EAGAIN)); }

static pid_t refuse_vfork(void) { return -1; }

typedef pid_t (*forker)(void);
__attribute__((used)) forker choose_vfork(void);
forker choose_vfork(void) {
  TAKE_TURN(TURN_ORDINARY);
  if (AT_POINT(false, true, "fork", EAGAIN)) return refuse_vfork;
  thread.may_be_vfork_child = true;
  return NEXT(vfork);
}
DISTURB_DEFINE_JUMP(vfork, choose_vfork);

static size_t find_entry(char *const *entries, const char *prefix) {
  size_t at = 0;
  while (entries && entries[at] && strncmp(entries[at], prefix, strlen(prefix)) != 0) at++;
  return at;
}

// For a program that is given an environment of its own. `copy` has room for three more entries.
static char *const *carry_library(char *const *given, size_t count, char **copy, char *text) {
  static const char prefix[] = "LD_PRELOAD=";
  size_t preload = find_entry(given, prefix);
  const char *old = preload < count ? given[preload] + strlen(prefix) : "";
  bool has_memory = find_entry(given, SD_DISTURB_VARIABLE "=") < count;
  if (sizeof prefix + strlen(old) + strlen(library_path) >= PRELOAD_SIZE_MAX) return given;
  for (size_t i = 0; i < count; i++) copy[i] = given[i];
  if (!strstr(old, library_path)) {
    stpcpy(stpcpy(stpcpy(stpcpy(text, prefix), old), *old ? ":" : ""), library_path);
    copy[preload] = text;
    count += preload == count;
  }
  if (!has_memory) copy[count++] = memory_setting;
  copy[count] = NULL;
  if (!copy[find_entry(copy, "ASAN_OPTIONS=")])
    copy[count++] = (char *)"ASAN_OPTIONS=" SD_DISTURB_ASAN_OPTION;
  copy[count] = NULL;
  return copy;
}

static size_t count_entries(char *const *entries) {
  size_t count = 0;
  while (entries && entries[count]) count++;
  return count;
}

// Lasts until the calling function returns.
#define WITH_LIBRARY(given)                                                                        \
  (!shared || count_entries(given) > ENTRIES_MAX                                                   \
       ? (given)                                                                                   \
       : carry_library(given, count_entries(given), copy, text))
#define ROOM_FOR(given)                                                                            \
  char text[PRELOAD_SIZE_MAX];                                                                     \
  char **copy = alloca((count_entries(given) % (ENTRIES_MAX + 1) + 4) * sizeof *copy)

static int execute(bool searches, const char *path, char *const *argv, char *const *env) {
  if (shared && thread.may_be_vfork_child) adopt((pid_t)SHIM_SYSCALL(SYS_getpid));
  ROOM_FOR(env);
  return (searches ? NEXT(execvpe) : NEXT(execve))(path, argv, WITH_LIBRARY(env));
}

EXPORT int execve(const char *path, char *const argv[], char *const env[]) {
  return execute(false, path, argv, env);
}
EXPORT int execvpe(const char *path, char *const argv[], char *const env[]) {
  return execute(true, path, argv, env);
}
EXPORT int execv(const char *path, char *const argv[]) {
  return execute(false, path, argv, environ);
}
EXPORT int execvp(const char *path, char *const argv[]) {
  return execute(true, path, argv, environ);
}

static int adopt_spawned(int error, const pid_t *child) {
  if (!error) adopt(*child);
  return error;
}

#define SPAWNS(function)                                                                           \
  EXPORT int function(pid_t *pid, const char *path, const posix_spawn_file_actions_t *actions,     \
                      const posix_spawnattr_t *attributes, char *const argv[],                     \
                      char *const env[]) {                                                         \
    pid_t unwanted = 0, *child = pid ? pid : &unwanted;                                            \
    ROOM_FOR(env);                                                                                 \
    char *const *carried = WITH_LIBRARY(env);                                                      \
    return WAKES(AT_POINT(                                                                         \
        adopt_spawned(NEXT(function)(child, path, actions, attributes, argv, carried), child),     \
        EAGAIN, "spawn", EAGAIN));                                                                 \
  }
SPAWNS(posix_spawn)
SPAWNS(posix_spawnp)

static void *run_thread(void *argument) {
  sd_shared_thread *slot = argument;
  void *(*function)(void *) = slot->start;
  argument = slot->argument;
  thread.pid = process->pid;
  thread.slot = slot;
  slot->tid = (pid_t)SHIM_SYSCALL(SYS_gettid);
  take_turn_at(TURN_WOKEN, NULL, 0, false);
  return function(argument);
}

static int create_thread(pthread_t *id, const pthread_attr_t *attributes, void *(*function)(void *),
                         void *argument) {
  sd_shared_thread *slot = NULL;
  if (is_scheduled() && is_active() && thread.slot)
    slot = new_thread_slot(sd_mix(thread.slot->name, ++thread.children), 0);
  if (!slot) return NEXT(pthread_create)(id, attributes, function, argument);
  slot->start = function;
  slot->argument = argument;
  int error = NEXT(pthread_create)(id, attributes, run_thread, slot);
  if (error) free_thread_slot(slot);
  return error;
}

EXPORT int pthread_create(pthread_t *id, const pthread_attr_t *attributes,
                          void *(*function)(void *), void *argument) {
  if (is_scheduled() && is_interpreter(CALLER)) python_hook_locks();
  return IN_TURN(
      TURN_WOKEN, NULL,
      AT_POINT(create_thread(id, attributes, function, argument), EAGAIN, "pthread_create", EAGAIN),
      TURN_RELEASED);
}

static void note_death(pid_t child, int signal_number) {
  if (shared) shared->processes[find_process(child)].crash_signal = signal_number;
}

EXPORT pid_t wait4(pid_t pid, int *status, int options, struct rusage *usage) {
  int unwanted = 0;
  if (!status) status = &unwanted;
  pid_t child = WAITS(AT_POINT(NEXT(wait4)(pid, status, options, usage), -1, "wait",
                               .blocks = !(options & WNOHANG)));
  if (child > 0 && WIFSIGNALED(*status)) note_death(child, WTERMSIG(*status));
  return child;
}
EXPORT pid_t wait3(int *status, int options, struct rusage *usage) {
  return wait4(-1, status, options, usage);
}
EXPORT pid_t waitpid(pid_t pid, int *status, int options) {
  return wait4(pid, status, options, NULL);
}
EXPORT pid_t wait(int *status) { return wait4(-1, status, 0, NULL); }

EXPORT int waitid(idtype_t type, id_t id, siginfo_t *info, int options) {
  int result = WAITS(
      AT_POINT(NEXT(waitid)(type, id, info, options), -1, "wait", .blocks = !(options & WNOHANG)));
  if (result == 0 && info && (info->si_code == CLD_KILLED || info->si_code == CLD_DUMPED))
    note_death(info->si_pid, info->si_status);
  return result;
}
