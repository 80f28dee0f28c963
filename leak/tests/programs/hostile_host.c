// Does at once all that could make a preloaded library deadlock, crash or change a result: forks
// among allocating threads, system calls in signal handlers, coroutines, cancellation, and calls
// that are meant to fail. It prints what it sees, to be compared with a run without the shim.
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

enum { THREADS = 12, TRIALS = 40, STACK_SIZE = 65536 };

static void *_Atomic passed[64];
static pthread_barrier_t barrier;

static void map_and_open(int unused) {
  int saved = errno;
  munmap(mmap(NULL, 4096, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 4096);
  close(open("/dev/null", O_RDONLY));
  errno = saved;
}

static void allocate(unsigned *seed) {
  char *block = realloc(malloc(1 + (size_t)rand_r(seed) % 300), 1 + (size_t)rand_r(seed) % 3000);
  memset(block, 0xff, malloc_usable_size(block));
  free(atomic_exchange(&passed[rand_r(seed) % 64], block));
}

static void *work(void *number) {
  unsigned seed = (unsigned)(uintptr_t)number;
  for (int trial = 0; trial < TRIALS; trial++) {
    for (int i = 0; i < 500; i++) allocate(&seed);
    map_and_open(0);
    pthread_barrier_wait(&barrier);
  }
  return NULL;
}

static void *wait_for_ever(void *unused) {
  for (;;) pause();
}

static void coroutine(void) {
  unsigned seed = 1;
  allocate(&seed);
}

// The page above its stack cannot be read.
static void run_coroutine(void) {
  char *stack = mmap(NULL, STACK_SIZE + 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(stack, STACK_SIZE, PROT_READ | PROT_WRITE);
  ucontext_t back, context;
  getcontext(&context);
  context.uc_stack = (stack_t){.ss_sp = stack, .ss_size = STACK_SIZE};
  context.uc_link = &back;
  makecontext(&context, coroutine, 0);
  swapcontext(&back, &context);
  munmap(stack, STACK_SIZE + 4096);
}

static void fork_and_cancel(void) {
  pid_t child = fork();
  if (child == 0) {
    unsigned seed = 2;
    allocate(&seed);
    map_and_open(0);
    _exit(5);
  }
  int status = 0;
  pthread_t thread;
  void *result = NULL;
  pthread_create(&thread, NULL, wait_for_ever, NULL);
  pthread_cancel(thread);
  pthread_join(thread, &result);
  waitpid(child, &status, 0);
  printf("child %d, cancelled %d\n", status, result == PTHREAD_CANCELED);
}

static void show_failures(void) {
  volatile size_t huge = SIZE_MAX - 3;
  void *volatile block = malloc(huge);
  printf("malloc %p %d\n", block, errno);
  block = calloc(huge, 2);
  printf("calloc %p %d\n", block, errno);
  void *aligned = NULL;
  printf("posix_memalign %d\n", posix_memalign(&aligned, 3, 8));
  block = mmap(NULL, 0, 0, MAP_PRIVATE, -1, 0);
  printf("mmap %p %d\n", block, errno);
  errno = 77;
  block = malloc(10);
  printf("realloc %p\n", realloc(block, huge));
  errno = 77;
  free(block);
  int fd = open("/dev/null", O_RDONLY);
  printf("errno %d, first descriptor %d\n", errno, fd);
}

int main(void) {
  show_failures();
  sigaction(SIGPROF, &(struct sigaction){.sa_handler = map_and_open, .sa_flags = SA_RESTART}, NULL);
  setitimer(ITIMER_PROF, &(struct itimerval){{0, 200}, {0, 200}}, NULL);
  pthread_t threads[THREADS];
  pthread_barrier_init(&barrier, NULL, THREADS + 1);
  for (uintptr_t i = 0; i < THREADS; i++) pthread_create(&threads[i], NULL, work, (void *)i);
  for (int trial = 1; trial <= TRIALS; trial++) {
    fork_and_cancel();
    run_coroutine();
    pthread_barrier_wait(&barrier);
    printf("trial %d done\n", trial);
  }
  for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
  return 0;
}
