/* Times a buffer fill with OpenCL, on a fresh queue for each trial. */
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define TRIALS 60
#define NOINLINE __attribute__((noinline))
#define CHECK(ok)                                                                                  \
  do {                                                                                             \
    if (!(ok)) {                                                                                   \
      fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #ok);                             \
      exit(1);                                                                                     \
    }                                                                                              \
  } while (0)

static void trial_done(int trial) {
  printf("trial %d done\n", trial);
  fflush(stdout);
}

static void sleep_ms(long ms) {
  struct timespec left = {ms / 1000, ms % 1000 * 1000000};

  while (nanosleep(&left, &left) != 0 && errno == EINTR) continue;
}

static const char *tmp_root(void) {
  const char *dir = getenv("TMPDIR");

  return dir && *dir ? dir : "/tmp";
}

struct device {
  cl_device_id id;
  cl_context context;
};

static void device_open(struct device *dev) {
  char cache[PATH_MAX];
  cl_platform_id platform;
  cl_int err;

  snprintf(cache, sizeof cache, "%s/pocl-cache", tmp_root());
  setenv("POCL_CACHE_DIR", cache, 0);
  CHECK(clGetPlatformIDs(1, &platform, NULL) == CL_SUCCESS);
  CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &dev->id, NULL) == CL_SUCCESS);
  dev->context = clCreateContext(NULL, 1, &dev->id, NULL, NULL, &err);
  CHECK(err == CL_SUCCESS);
}

#define BYTES (128 * 1024)

NOINLINE static void time_fill(struct device *dev, cl_int pattern) {
  cl_command_queue queue =
      clCreateCommandQueue(dev->context, dev->id, CL_QUEUE_PROFILING_ENABLE, NULL);
  cl_mem mem = clCreateBuffer(dev->context, CL_MEM_READ_WRITE, BYTES, NULL, NULL);
  cl_event filled;

  CHECK(queue && mem);
  CHECK(clEnqueueFillBuffer(queue, mem, &pattern, sizeof pattern, 0, BYTES, 0, NULL, &filled) ==
        CL_SUCCESS);
  CHECK(clWaitForEvents(1, &filled) == CL_SUCCESS);
  sleep_ms(35);
  clReleaseEvent(filled);
  clReleaseMemObject(mem);
  clReleaseCommandQueue(queue);
}

int main(void) {
  struct device dev;

  device_open(&dev);
  for (int trial = 1; trial <= TRIALS; trial++) {
    time_fill(&dev, trial);
    trial_done(trial);
  }
  clReleaseContext(dev.context);
  return 0;
}
