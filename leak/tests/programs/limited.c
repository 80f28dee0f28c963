// Lives at one of its limits: limited CASE. It prints what it got, to be compared with a run
// without the shim, and then has trials in which it keeps $KEEP bytes each.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <alloca.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <spawn.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MIB = 1 << 20, PAGE = 4096, TRIALS = 36, SMALL_STACK = 16384, VARIABLES = 5000 };

static void *volatile kept;
static atomic_bool stop;

static void *churn(void *unused) {
  while (!stop) free(kept = malloc(100));
  return NULL;
}

static void *rest(void *unused) {
  for (;;) pause();
}

static void set_limit(int resource, rlim_t most) {
  if (setrlimit(resource, &(struct rlimit){most, most}) != 0) abort();
}

static void lock(void) { printf("mlockall %d\n", mlockall(MCL_CURRENT | MCL_FUTURE)); }

// The shim's memory goes while other threads are using it.
static void lower_limit_among_threads(void) {
  pthread_t threads[12];
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 4 * SMALL_STACK);
  for (int i = 0; i < 12; i++) pthread_create(&threads[i], &small, churn, NULL);
  while (!kept) continue;
  set_limit(RLIMIT_DATA, 12 * MIB);
  printf("block %d\n", malloc(4 * MIB) != NULL);
  stop = true;
  for (int i = 0; i < 12; i++) pthread_join(threads[i], NULL);
}

static int take_block(void) { return (kept = malloc(MIB / 16)) != NULL; }
static int take_mapping(void) {
  return mmap(NULL, MIB / 16, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED;
}
static int take_thread(void) { return pthread_create(&(pthread_t){0}, NULL, rest, NULL) == 0; }

static void take(int (*one)(void), int wanted) {
  int got = 0;
  while (got < wanted && one()) got++;
  printf("got %d of %d\n", got, wanted);
}

// Each takes 1000 of the 1024 MiB that the test allows.
static void take_blocks(void) { take(take_block, 16000); }
static void take_mappings(void) { take(take_mapping, 16000); }
static void take_threads(void) { take(take_thread, 125); }
// The loader maps it by itself, after the job has crept up in small steps.
static void take_library(void) {
  take(take_block, 11000);
  printf("library %d\n", dlopen(getenv("LIBRARY"), RTLD_NOW) != NULL);
}
static void take_at_once(void) { printf("got %d\n", (kept = calloc(1000, MIB)) != NULL); }

static void set_own_limit(void) {
  set_limit(RLIMIT_AS, 64 * MIB);
  take(take_block, 800);
}

static char *large_environment[VARIABLES + 1];

static int status_of(pid_t child) {
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

static char *const shell[] = {"sh", "-c", "exit $V4999", NULL};
static int statuses[2];

// As many calls that the shim follows as a signal handler may make.
static void work_on_small_stack(int unused) {
  munmap(mmap(NULL, PAGE, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), PAGE);
  close(open("made", O_WRONLY | O_CREAT, 0600));
  pid_t child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
  if (child == 0) _exit(execve("/bin/sh", shell, large_environment));
  statuses[0] = status_of(child);
}

static void *work_with_little_left(void *left) {
  pthread_attr_t own;
  void *low = NULL;
  size_t size = 0;
  pthread_getattr_np(pthread_self(), &own);
  pthread_attr_getstack(&own, &low, &size);
  size_t used = (size_t)((char *)&own - (char *)low) - (size_t)left;
  kept = memset(alloca(used), 1, used);
  for (int i = 0; i < 1000; i++) free(kept = malloc(100));
  work_on_small_stack(0);
  pid_t child = 0;
  posix_spawn(&child, "/bin/sh", NULL, NULL, shell, large_environment);
  statuses[1] = status_of(child);
  return NULL;
}

static void fill_environment(void) {
  for (int i = 0; i < VARIABLES; i++)
    if (asprintf(&large_environment[i], "V%d=7", i) < 0) abort();
}

static void small_thread(void) {
  fill_environment();
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, SMALL_STACK);
  for (size_t left = 2048; left <= 8192; left += 512) {
    pthread_t thread;
    pthread_create(&thread, &small, work_with_little_left, (void *)left);
    pthread_join(thread, NULL);
    printf("children %d %d\n", statuses[0], statuses[1]);
  }
}

static char *handler_stack;
static size_t handler_left;

static void handle_with_little_left(int unused) {
  char here = 0;
  size_t used = (size_t)(&here - handler_stack) - handler_left;
  kept = memset(alloca(used), 1, used);
  work_on_small_stack(0);
  kept = NULL;
}

// Below the stack lies other data, and no guard page.
static void small_handler(void) {
  enum { BELOW = 2 * PAGE, SIZE = 8 * PAGE };
  static char memory[BELOW + SIZE];
  fill_environment();
  handler_stack = memory + BELOW;
  sigaltstack(&(stack_t){.ss_sp = handler_stack, .ss_size = SIZE}, NULL);
  sigaction(SIGUSR1,
            &(struct sigaction){.sa_handler = handle_with_little_left, .sa_flags = SA_ONSTACK},
            NULL);
  for (handler_left = 1024; handler_left <= 6144; handler_left += 512) {
    raise(SIGUSR1);
    int spoilt = 0;
    for (int i = 0; i < BELOW; i++) spoilt |= memory[i];
    printf("child %d, spoilt %d\n", statuses[0], spoilt);
  }
}

// The child has the trials.
static void no_descriptor_left(void) {
  set_limit(RLIMIT_NOFILE, 16);
  int opened = 0;
  while (open("/dev/null", O_RDONLY) >= 0) opened++;
  printf("opened %d\n", opened);
  fflush(stdout);
  pid_t child = fork();
  if (child) exit(status_of(child) != 0);
}

static void no_standard_descriptors(void) {
  int out = dup(STDOUT_FILENO);
  for (int fd = 0; fd <= STDERR_FILENO; fd++) close(fd);
  pid_t child = fork();
  if (child) exit(status_of(child) != 0);
  int first = open("/dev/null", O_RDONLY);
  printf("descriptors %d %d\n", first, dup(out));
}

static void nothing(void) {}

int main(int argc, char **argv) {
  static const struct {
    const char *name;
    void (*run)(void);
  } cases[] = {{"lock", lock},
               {"threads-lose-room", lower_limit_among_threads},
               {"blocks", take_blocks},
               {"mappings", take_mappings},
               {"threads", take_threads},
               {"at-once", take_at_once},
               {"library", take_library},
               {"own-limit", set_own_limit},
               {"small-thread", small_thread},
               {"small-handler", small_handler},
               {"no-descriptor", no_descriptor_left},
               {"closed", no_standard_descriptors},
               {"nothing", nothing}};
  size_t which = 0, count = sizeof cases / sizeof *cases;
  while (argc > 1 && which < count && strcmp(argv[1], cases[which].name) != 0) which++;
  if (argc < 2 || which == count) return 2;
  cases[which].run();
  const char *keep = getenv("KEEP");
  for (int trial = 1; trial <= TRIALS; trial++) {
    size_t size = keep ? strtoul(keep, NULL, 10) : 0;
    if (size) kept = memset(malloc(size), 1, size);
    if (trial == TRIALS / 2 + 1 && getenv("LOCK_HALFWAY")) mlockall(MCL_CURRENT | MCL_ONFAULT);
    printf("trial %d\n", trial);
    fflush(stdout);
    usleep(keep ? 10000 : 0);
  }
  return 0;
}
