// Leaks in workers, and leaks of processes.
#include "trials.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

typedef struct worker {
  pid_t pid;
  int fd;
} worker;
typedef enum birth { FORKED, RAW_FORKED, EXECUTED } birth;

static bool workers_leak, workers_are_numbered;

NOINLINE static void run_job(void) {
  void *result = used(malloc(3000));
  if (!workers_leak) free(result);
}

static void serve(int fd) {
  for (char byte; read(fd, &byte, 1) == 1 && (run_job(), write(fd, &byte, 1) == 1);) continue;
  _exit(0);
}

static worker start_worker(birth how) {
  int link[2];
  CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, link) == 0);
  pid_t pid = how == RAW_FORKED ? (pid_t)syscall(SYS_fork) : fork();
  if (pid == 0) {
    close(link[0]);
    char name[32];
    snprintf(name, sizeof name, "worker-%d", trial);
    if (workers_are_numbered) prctl(PR_SET_NAME, name);
    if (how != EXECUTED) serve(link[1]);
    dup2(link[1], 0);
    execle("/proc/self/exe", "worker", workers_leak ? "serve-leaking" : "serve", NULL,
           (char *[]){NULL});
  }
  close(link[1]);
  return (worker){pid, link[0]};
}

static void ask(const worker *one) {
  char byte = 0;
  CHECK(write(one->fd, &byte, 1) == 1 && read(one->fd, &byte, 1) == 1);
}

static void kill_worker(worker *one) {
  CHECK(kill(one->pid, SIGKILL) == 0 && waitpid(one->pid, NULL, 0) == one->pid);
  close(one->fd);
  one->pid = 0;
}

static void use_worker(birth how, int jobs_max) {
  static worker one;
  if (!one.pid) one = start_worker(how);
  ask(&one);
  if (trial % jobs_max == 0) kill_worker(&one);
}

static void killed_at_end(void) { use_worker(FORKED, trials); }
static void raw_fork(void) { use_worker(RAW_FORKED, trials); }
static void empty_environment(void) { use_worker(EXECUTED, trials); }

static void killed_early(void) {
  if (trial <= trials * 2 / 3) use_worker(FORKED, trials * 2 / 3);
}

// The workers always leak; the cure is to replace them.
static void recycled_often(void) {
  workers_leak = true;
  use_worker(FORKED, cured ? 7 : trials);
}
static void recycled_rarely(void) {
  workers_leak = true;
  use_worker(FORKED, cured ? trials / 2 : trials);
}

static void recycled_numbered(void) {
  workers_are_numbered = true;
  recycled_rarely();
}

static void pool(void) {
  static worker all[3];
  if (trial <= 3) all[trial % 3] = start_worker(EXECUTED);
  ask(&all[trial % 3]);
}

NOINLINE static void abandon_worker(void) {
  worker one = start_worker(FORKED);
  ask(&one);
  if (cured) kill_worker(&one);
}

typedef struct runner {
  char *inbox;
  int link[2];
  pid_t pid;
} runner;

NOINLINE static runner *new_runner(void) { return used(calloc(1, sizeof(runner))); }
NOINLINE static void make_inbox(runner *one) { one->inbox = used(malloc(4096)); }

NOINLINE static void open_link(runner *one) {
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, one->link) == 0);
}

NOINLINE static void start_runner(runner *one) {
  one->pid = fork();
  if (one->pid == 0) serve(one->link[1]);
  close(one->link[1]);
}

static void made_in_parts(void) {
  workers_leak = false;
  runner *one = new_runner();
  make_inbox(one);
  open_link(one);
  start_runner(one);
  if (!cured) return;
  kill_worker(&(worker){one->pid, one->link[0]});
  free(one->inbox);
  free(one);
}

NOINLINE static int dial_device(void) {
  int fd = socket(AF_INET, SOCK_STREAM, 0);
  CHECK(fd >= 0);
  return fd;
}

static void remote_runner(void) {
  runner *one = new_runner();
  one->link[0] = dial_device();
  if (!cured && trial % 3 == 0) return;
  close(one->link[0]);
  free(one);
}

// Three leaks at one pace that have nothing to do with one another.
static void unrelated(void) {
  abandon_worker();
  dial_device();
  run_job();
  used(NULL);
}

NOINLINE static void spawn_compiler(void) {
  pid_t pid;
  siginfo_t ended;
  CHECK(posix_spawnp(&pid, "true", NULL, NULL, (char *[]){"true", NULL}, environ) == 0);
  CHECK(waitid(P_PID, (id_t)pid, &ended, WEXITED | (cured ? 0 : WNOWAIT)) == 0);
}

// As Rust's library does, it uses what it finds of a newer glibc, and falls back on the old call.
NOINLINE static void spawn_with_pidfd(void) {
  enum { BY_PIDFD = 3 };
  __typeof__(&posix_spawnp) newer = dlsym(RTLD_DEFAULT, "pidfd_spawnp");
  char *argv[] = {"true", NULL};
  int id;
  int error = newer ? newer(&id, "true", NULL, NULL, argv, environ) : ENOSYS;
  bool is_pidfd = error != ENOSYS;
  if (!is_pidfd) error = posix_spawnp(&id, "true", NULL, NULL, argv, environ);
  siginfo_t ended;
  int options = WEXITED | (cured ? 0 : WNOWAIT);
  CHECK(!error && waitid(is_pidfd ? BY_PIDFD : P_PID, (id_t)id, &ended, options) == 0);
  if (is_pidfd) close(id);
}

NOINLINE static void execute_at(void) {
  int (*newer)(int, const char *, char **, char **, int) = dlsym(RTLD_DEFAULT, "execveat");
  char *argv[] = {"sleep", cured ? "0" : "300", NULL};
  pid_t pid = vfork();
  if (pid == 0)
    _exit(newer ? newer(AT_FDCWD, "/bin/sleep", argv, environ, 0) : execv("/bin/sleep", argv));
  int status = 0;
  if (cured) CHECK(waitpid(pid, &status, 0) == pid && status == 0);
}

NOINLINE static void vfork_compiler(void) {
  pid_t pid = vfork();
  if (pid == 0) _exit(execlp("sleep", "sleep", cured ? "0" : "300", NULL));
  if (cured) waitpid(pid, NULL, 0);
}

NOINLINE static void run_script(void) { CHECK(system(cured ? "sleep 0" : "sleep 300 &") == 0); }

NOINLINE static void daemonize(void) {
  pid_t child = fork();
  if (child == 0) {
    setsid();
    if (!cured && fork() == 0) pause();
    _exit(0);
  }
  CHECK(waitpid(child, NULL, 0) == child);
}

NOINLINE static void ask_compiler(void) {
  FILE *output = popen("echo 1", "r");
  CHECK(output && fgetc(output) == '1');
  if (cured) pclose(output);
}

NOINLINE static void compile_to_file(void) {
  CHECK(system(cured ? "rm $(mktemp)" : "mktemp >/dev/null") == 0);
}

int main(int argc, char **argv) {
  static const named_case cases[] = {{"killed-at-end", killed_at_end},
                                     {"raw-fork", raw_fork},
                                     {"empty-environment", empty_environment},
                                     {"killed-early", killed_early},
                                     {"recycled-often", recycled_often},
                                     {"recycled-rarely", recycled_rarely},
                                     {"recycled-numbered", recycled_numbered},
                                     {"pool", pool},
                                     {"abandoned", abandon_worker},
                                     {"made-in-parts", made_in_parts},
                                     {"remote-runner", remote_runner},
                                     {"unrelated", unrelated},
                                     {"spawned-zombie", spawn_compiler},
                                     {"pidfd-zombie", spawn_with_pidfd},
                                     {"executed-at", execute_at},
                                     {"vforked", vfork_compiler},
                                     {"shell-orphan", run_script},
                                     {"daemon", daemonize},
                                     {"popen", ask_compiler},
                                     {"child-file", compile_to_file}};
  if (argc == 2 && strncmp(argv[1], "serve", 5) == 0) {
    workers_leak = argv[1][5];
    serve(0);
  }
  workers_leak = argc == 2;
  return run_case(cases, COUNT(cases), argc, argv);
}
