// The subjects of the hang benchmark:
//   crowd deadlock THREADS PROCESSES SECONDS   forms a deadlock after that long, and prints when
//   crowd pool WORKERS SECONDS                 waits for workers whose pipe it keeps open, and
//   prints when crowd sockets CONNECTIONS SECONDS          the same with two processes that both
//   wait to read crowd idle|busy THREADS SECONDS            stays healthy; "busy" threads wake 20
//   times a second crowd multiply|sum THREADS SECONDS         prints a kernel's mean time beside
//   idle threads
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static pthread_mutex_t first = PTHREAD_MUTEX_INITIALIZER, second = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t step;

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void *stand_by(void *unused) {
  pthread_mutex_lock(&first);
  return unused;
}

static void *tick(void *unused) {
  while (usleep(50000) == 0) continue;
  return unused;
}

static void *cross(void *unused) {
  pthread_mutex_lock(&second);
  pthread_barrier_wait(&step);
  return stand_by(unused);
}

static void start(long count, void *(*routine)(void *)) {
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 1 << 16);
  for (pthread_t thread; count > 0; count--)
    if (pthread_create(&thread, &small, routine, NULL) != 0) exit(2);
}

// Each worker waits on a pipe of its own.
static void fork_workers(long count) {
  for (int jobs[2]; count > 0 && pipe(jobs) == 0; count--) {
    if (fork() == 0) {
      dup2(jobs[0], STDIN_FILENO);
      closefrom(3);
      _exit(getchar());
    }
    close(jobs[0]);
  }
}

static void announce(void) {
  printf("%f\n", now());
  fflush(stdout);
}

static void wait_for_pool(long workers, double after_s) {
  int jobs[2];
  char job;
  if (pipe(jobs) != 0) exit(2);
  for (pid_t child; workers > 0; workers--) {
    if ((child = fork()) < 0) exit(2);
    if (child == 0) _exit(close(jobs[1]) || read(jobs[0], &job, 1) < 0);
  }
  usleep((useconds_t)(after_s * 1e6));
  announce();
  while (wait(NULL) > 0) continue;
}

static void wait_on_sockets(long count, double after_s) {
  struct rlimit files;
  getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  setrlimit(RLIMIT_NOFILE, &files);
  int(*pairs)[2] = calloc((size_t)count, sizeof *pairs);
  for (long i = 0; i < count; i++)
    if (!pairs || socketpair(AF_UNIX, SOCK_STREAM, 0, pairs[i]) != 0) exit(2);
  int side = fork() == 0, epoll = epoll_create1(0);
  struct epoll_event event = {.events = EPOLLIN};
  for (long i = 0; i < count; i++) {
    close(pairs[i][!side]);
    epoll_ctl(epoll, EPOLL_CTL_ADD, pairs[i][side], &event);
  }
  free(pairs);
  usleep((useconds_t)(after_s * 1e6));
  if (side == 0) announce();
  epoll_wait(epoll, &event, 1, -1);
}

static void deadlock(long threads, long processes, double after_s) {
  fork_workers(processes - 1);
  pthread_barrier_init(&step, NULL, 2);
  start(threads - 2, stand_by);
  start(1, cross);
  usleep((useconds_t)(after_s * 1e6));
  pthread_barrier_wait(&step);
  announce();
  pthread_mutex_lock(&second);
}

static void multiply(void) {
  enum { SIZE = 128 };
  static volatile float a[SIZE][SIZE], b[SIZE][SIZE], c[SIZE][SIZE];
  for (int i = 0; i < SIZE; i++)
    for (int k = 0; k < SIZE; k++)
      for (int j = 0; j < SIZE; j++) c[i][j] += a[i][k] * b[k][j];
}

// Each load waits for the store before it, so its speed hangs on the processor's predictors.
static void sum_in_memory(void) {
  volatile double sum = 0;
  for (int i = 0; i < 100000; i++) sum += i;
}

static void time_kernel(void (*kernel)(void), double seconds) {
  long runs = 0;
  double begin = now();
  for (; now() < begin + seconds; runs++) kernel();
  printf("%g\n", (now() - begin) / (double)runs);
}

int main(int argc, char **argv) {
  if (argc < 4) return 2;
  long threads = strtol(argv[2], NULL, 10);
  double seconds = strtod(argv[argc - 1], NULL);
  if (strcmp(argv[1], "pool") == 0) wait_for_pool(threads, seconds);
  if (strcmp(argv[1], "sockets") == 0) wait_on_sockets(threads, seconds);
  pthread_mutex_lock(&first);
  if (strcmp(argv[1], "deadlock") == 0) deadlock(threads, strtol(argv[3], NULL, 10), seconds);
  start(threads - 1, strcmp(argv[1], "busy") == 0 ? tick : stand_by);
  if (strcmp(argv[1], "multiply") == 0) time_kernel(multiply, seconds);
  else if (strcmp(argv[1], "sum") == 0) time_kernel(sum_in_memory, seconds);
  else usleep((useconds_t)(seconds * 1e6));
  return 0;
}
