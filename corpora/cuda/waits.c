// Usage: waits CASE [SCHEDULE]. Hangs and long waits beside the driver.
#include <pthread.h>
#include <semaphore.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "cuda_api.h"

#define CHECK(call) ((call) == SUCCESS ? (void)0 : abort())
static handle module, stream;
static sem_t done;

static void launch(const char *name, unsigned grid) {
  handle kernel;
  CHECK(cuModuleGetFunction(&kernel, module, name));
  CHECK(cuLaunchKernel(kernel, grid, 2, 1, 128, 1, 1, 0, stream, NULL, NULL));
}

static __attribute__((noinline)) void measure(const char *name, int polls) {
  launch(name, 64);
  while (polls && cuStreamQuery(stream) == NOT_READY) continue;
  CHECK(cuStreamSynchronize(stream));
}

static void *work_beside(void *context) {
  handle other;
  CHECK(cuCtxSetCurrent(context));
  CHECK(cuStreamCreate(&other, 0));
  for (;; usleep(20000)) CHECK(cuStreamSynchronize(other));
}

static void post(void *unused) { sem_post(&done); }

static __attribute__((noinline)) void await_result(void) { CHECK(sem_wait(&done)); }

int main(int argc, char **argv) {
  const char *name = argv[1];
  handle context, event;
  CHECK(cuInit(0));
  CHECK(cuCtxCreate_v4(&context, NULL, argc > 2 ? atoi(argv[2]) : SCHEDULE_SPIN, 0));
  CHECK(cuModuleLoadData(&module, ""));
  CHECK(cuStreamCreate(&stream, 0));
  sem_init(&done, 0, 0);
  measure("warm_up", 0);
  CHECK(cuEventCreate(&event, 0));
  launch("timed_by_event", 1);
  CHECK(cuEventRecord(event, stream));
  CHECK(cuEventSynchronize(event));
  pthread_t thread;
  if (strcmp(name, "endless-beside-work") == 0) pthread_create(&thread, NULL, work_beside, context);
  if (strstr(name, "endless")) measure("endless_reduce", 0);
  if (strcmp(name, "polled") == 0) measure("endless_reduce", 1);
  if (strcmp(name, "slow") == 0) measure("reduce_ms2000", 0);
  for (int i = 0; strcmp(name, "many-short") == 0 && i < 400; i++) measure("reduce_ms5", 0);
  if (strcmp(name, "slow-callback") == 0) {
    launch("reduce_ms2000", 64);
    CHECK(cuLaunchHostFunc(stream, post, NULL));
    await_result();
  }
  if (strcmp(name, "lost-wakeup") == 0) await_result();
}
