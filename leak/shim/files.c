// Logs each name that the program makes. The census keeps those under the temporary directory, and
// looks at each sample whether they are still there; so other programs' files never count.
#include <fcntl.h>
#include <semaphore.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "leak/shim/shim.h"

// The folder's path and a slash, or nothing if it cannot be had.
static size_t write_folder(int at, char out[SD_LOGGED_PATH_MAX]) {
  long size;
  if (at == AT_FDCWD) {
    size = SHIM_SYSCALL(SYS_getcwd, out, SD_LOGGED_PATH_MAX - 1) - 1;
  } else {
    char link[32] = "/proc/self/fd/";
    size_t end = strlen(link);
    for (int rest = at; rest >= 10; rest /= 10) end++;
    for (int rest = at; !link[strlen("/proc/self/fd/")]; rest /= 10)
      link[end--] = (char)('0' + rest % 10);
    size = SHIM_SYSCALL(SYS_readlinkat, AT_FDCWD, link, out, SD_LOGGED_PATH_MAX - 1);
  }
  if (size <= 0) return 0;
  out[size] = '/';
  return (size_t)size + 1;
}

// The path is written straight into the log, since the stack may be small. One that is too long is
// logged as empty.
static void log_file(int at, const char *prefix, const char *path, shim_caller caller) {
  SHIM_ENTER(counting);
  if (!counting) return;
  uint32_t site = shim_site(SD_RESOURCE_FILE, caller);
  uint32_t position = atomic_fetch_add(&shim_shared->files_logged, 1);
  sd_logged_file *entry = &shim_shared->files[position % SD_FILE_LOG_SIZE];
  bool is_relative = !*prefix && *path != '/';
  size_t used = is_relative ? write_folder(at, entry->path)
                            : (size_t)(stpcpy(entry->path, prefix) - entry->path);
  size_t size = strlen(path) + 1;
  if ((is_relative && !used) || size > sizeof entry->path - used) *entry->path = '\0';
  else memcpy(entry->path + used, path, size);
  entry->site = site;
  entry->pid = shim_process->pid;
  entry->sequence = position + 1;
}

void shim_made_file(int at, const char *path, shim_caller caller) {
  log_file(at, "", path, caller);
}

void shim_made_shared_file(const char *prefix, const char *name, shim_caller caller) {
  log_file(AT_FDCWD, prefix, name + strspn(name, "/"), caller);
}

SHIM_EXPORT sem_t *sem_open(const char *name, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  mode_t mode = flags & O_CREAT ? va_arg(rest, mode_t) : 0;
  unsigned value = flags & O_CREAT ? va_arg(rest, unsigned) : 0;
  va_end(rest);
  sem_t *semaphore = SHIM_NEXT(sem_open)(name, flags, mode, value);
  if (semaphore != SEM_FAILED && flags & O_CREAT)
    shim_made_shared_file("/dev/shm/sem.", name, SHIM_CALLER);
  return semaphore;
}

#define MAKES_NAME(name, folder, parameters, ...)                                                  \
  SHIM_EXPORT int name parameters {                                                                \
    int result = SHIM_NEXT(name)(__VA_ARGS__);                                                     \
    if (result == 0) shim_made_file(folder, path, SHIM_CALLER);                                    \
    return result;                                                                                 \
  }
MAKES_NAME(mkdir, AT_FDCWD, (const char *path, mode_t mode), path, mode)
MAKES_NAME(mkdirat, at, (int at, const char *path, mode_t mode), at, path, mode)
MAKES_NAME(mkfifo, AT_FDCWD, (const char *path, mode_t mode), path, mode)
MAKES_NAME(mkfifoat, at, (int at, const char *path, mode_t mode), at, path, mode)
MAKES_NAME(link, AT_FDCWD, (const char *from, const char *path), from, path)
MAKES_NAME(linkat, at, (int from_at, const char *from, int at, const char *path, int flags),
           from_at, from, at, path, flags)
MAKES_NAME(symlink, AT_FDCWD, (const char *target, const char *path), target, path)
MAKES_NAME(symlinkat, at, (const char *target, int at, const char *path), target, at, path)
MAKES_NAME(rename, AT_FDCWD, (const char *from, const char *path), from, path)
MAKES_NAME(renameat, at, (int from_at, const char *from, int at, const char *path), from_at, from,
           at, path)
MAKES_NAME(renameat2, at, (int from_at, const char *from, int at, const char *path, unsigned flags),
           from_at, from, at, path, flags)

SHIM_EXPORT char *mkdtemp(char *path) {
  char *made = SHIM_NEXT(mkdtemp)(path);
  if (made) shim_made_file(AT_FDCWD, made, SHIM_CALLER);
  return made;
}

SHIM_EXPORT int bind(int fd, __CONST_SOCKADDR_ARG address, socklen_t size) {
  int result = SHIM_NEXT(bind)(fd, address, size);
  struct sockaddr_un local[2] = {{0}}; // the second ends a name that fills the first
  if (result != 0 || size > sizeof *local) return result;
  memcpy(local, address.__sockaddr__, size);
  if (local->sun_family == AF_UNIX && *local->sun_path)
    shim_made_file(AT_FDCWD, local->sun_path, SHIM_CALLER);
  return result;
}

// libc exports it only from 2.33.
SHIM_EXPORT int mknod(const char *path, mode_t mode, dev_t device) {
  int result = mknodat(AT_FDCWD, path, mode, device);
  if (result == 0) shim_made_file(AT_FDCWD, path, SHIM_CALLER);
  return result;
}
