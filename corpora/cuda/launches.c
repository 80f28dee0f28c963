// Prints the CPU time of one launch in nanoseconds, with a synchronise after every hundred.
#include <stdio.h>
#include <time.h>

#include "cuda_api.h"

enum { BATCHES = 20000, BATCH = 100 };

static double cpu_ns(void) {
  struct timespec time;
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1e9 + time.tv_nsec;
}

int main(void) {
  handle context, module, kernel, stream;
  if (cuInit(0) || cuCtxCreate_v4(&context, NULL, 0, 0) || cuModuleLoadData(&module, "") ||
      cuModuleGetFunction(&kernel, module, "empty") || cuStreamCreate(&stream, 0))
    return 1;
  double start_ns = cpu_ns();
  for (int batch = 0; batch < BATCHES; batch++) {
    for (int i = 0; i < BATCH; i++)
      if (cuLaunchKernel(kernel, 64, 1, 1, 128, 1, 1, 0, stream, NULL, NULL)) return 1;
    if (cuStreamSynchronize(stream)) return 1;
  }
  printf("%f\n", (cpu_ns() - start_ns) / (BATCHES * BATCH));
}
