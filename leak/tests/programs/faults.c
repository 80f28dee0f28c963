// One memory or threading fault for each mode, and its cure when a second argument is given.
#include <limits.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))

static bool cured;
static const char *program;
static volatile int sink;
static char *volatile block;

NOINLINE static void make_block(void) { block = calloc(1, 24); }
NOINLINE static void drop_block(void) { free(block); }
// NOLINTNEXTLINE(clang-analyzer-core.*): it is where the faults happen
NOINLINE static void read_block(int index) { sink = (unsigned char)block[index]; }

static void use_after_free(void) {
  make_block();
  if (!cured) drop_block();
  read_block(3);
  read_block(16);
  if (cured) drop_block();
}

static void overflow(void) {
  make_block();
  read_block(cured ? 23 : 24);
  drop_block();
}

static void double_free(void) {
  make_block();
  drop_block();
  if (!cured) drop_block();
}

static void lose(void) {
  for (int i = 0; i < 5; i++) {
    make_block();
    if (cured) drop_block();
  }
  block = NULL;
}

static void uninitialised(void) {
  block = cured ? calloc(1, 8) : malloc(8);
  read_block(0);
  if (sink == 42) puts("42");
  drop_block();
}

static void null_read(void) {
  if (cured) make_block();
  read_block(0);
  drop_block();
}

static void signed_overflow(void) {
  sink = cured ? 0 : INT_MAX;
  sink = sink + 1;
}

static void give_up(void) {
  if (!cured) abort();
}

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;

static void *count_up(void *unused) {
  if (cured) pthread_mutex_lock(&first);
  sink++;
  if (cured) pthread_mutex_unlock(&first);
  return NULL;
}

static void race(void) {
  pthread_t threads[2];
  for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, count_up, NULL);
  for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
}

static void lock_both(pthread_mutex_t *outer, pthread_mutex_t *inner) {
  pthread_mutex_lock(outer);
  pthread_mutex_lock(inner);
  pthread_mutex_unlock(inner);
  pthread_mutex_unlock(outer);
}

static void lock_order(void) {
  lock_both(&first, &second);
  lock_both(cured ? &first : &second, cured ? &second : &first);
}

static void run_again(const char *mode) {
  execl(program, program, mode, cured ? "cured" : NULL, NULL);
}

static void workers(void) {
  for (int i = 0; i < 3; i++) {
    if (fork() != 0) continue;
    if (i == 0) run_again("use-after-free");
    use_after_free();
    _exit(0);
  }
  while (wait(NULL) > 0) continue;
}

static void killed_worker(void) {
  int ready[2];
  char byte = 0;
  if (pipe(ready) != 0) exit(1);
  pid_t worker = fork();
  if (worker == 0) {
    use_after_free();
    if (write(ready[1], &byte, 1) == 1) pause();
  }
  if (read(ready[0], &byte, 1) == 1) kill(worker, SIGKILL);
  wait(NULL);
}

static void fault_after_child(void) {
  if (fork() == 0) _exit(0);
  wait(NULL);
  use_after_free();
}

static void exec_after_fault(void) {
  use_after_free();
  execl("/bin/true", "true", NULL);
}

int main(int argc, char **argv) {
  static const struct {
    const char *name;
    void (*run)(void);
  } modes[] = {{"use-after-free", use_after_free},
               {"overflow", overflow},
               {"double-free", double_free},
               {"lose", lose},
               {"uninitialised", uninitialised},
               {"null-read", null_read},
               {"signed-overflow", signed_overflow},
               {"abort", give_up},
               {"race", race},
               {"lock-order", lock_order},
               {"workers", workers},
               {"killed-worker", killed_worker},
               {"fault-after-child", fault_after_child},
               {"exec-after-fault", exec_after_fault}};
  program = argv[0];
  cured = argc > 2;
  for (size_t i = 0; argc > 1 && i < sizeof modes / sizeof *modes; i++) {
    if (strcmp(argv[1], modes[i].name) != 0) continue;
    modes[i].run();
    return 0;
  }
  return 2;
}
