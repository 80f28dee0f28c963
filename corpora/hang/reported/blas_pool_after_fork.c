/* A BLAS-style thread pool is started before fork. The child posts a job and yields in a loop for
 * a thread that only its parent has. https://github.com/OpenMathLib/OpenBLAS/issues/294 */
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static sem_t posted;
static atomic_int pending;
static unsigned job_ms;
static int started;

static void *pool_thread(void *arg) {
  for (;;) {
    if (sem_wait(&posted) != 0) continue;
    usleep(job_ms * 1000);
    atomic_store(&pending, 0);
  }
  return arg;
}

static void forget_pool(void) { started = 0; }

__attribute__((noinline)) void parallel_gemm(unsigned ms) {
  if (!started) {
    pthread_t thread;
    sem_init(&posted, 0, 0);
    pthread_create(&thread, NULL, pool_thread, NULL);
    started = 1;
  }
  job_ms = ms;
  atomic_store(&pending, 1);
  sem_post(&posted);
  while (atomic_load(&pending)) sched_yield();
}

int main(int argc, char **argv) {
  if (argc > 1 && strcmp(argv[1], "--fixed") == 0) pthread_atfork(NULL, NULL, forget_pool);
  parallel_gemm(10);
  pid_t child = fork();
  if (child == 0) {
    parallel_gemm(3500);
    _exit(0);
  }
  int status = 1;
  waitpid(child, &status, 0);
  return status != 0;
}
