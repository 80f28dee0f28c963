/* Times a device-to-device copy with OpenCL. */
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

#define BYTES 65536

static unsigned char host[BYTES];

NOINLINE static cl_mem create_input(struct device *dev) {
  cl_mem mem =
      clCreateBuffer(dev->context, CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR, BYTES, host, NULL);

  CHECK(mem);
  return mem;
}

NOINLINE static cl_mem create_output(struct device *dev) {
  cl_mem mem = clCreateBuffer(dev->context, CL_MEM_READ_WRITE, BYTES, NULL, NULL);

  CHECK(mem);
  return mem;
}

int main(void) {
  struct device dev;
  cl_command_queue queue;

  device_open(&dev);
  queue = clCreateCommandQueue(dev.context, dev.id, 0, NULL);
  CHECK(queue);
  for (int trial = 1; trial <= TRIALS; trial++) {
    cl_mem in, out;

    memset(host, trial, BYTES);
    in = create_input(&dev);
    out = create_output(&dev);
    CHECK(clEnqueueCopyBuffer(queue, in, out, 0, 0, BYTES, 0, NULL, NULL) == CL_SUCCESS);
    CHECK(clEnqueueReadBuffer(queue, out, CL_TRUE, 0, BYTES, host, 0, NULL, NULL) == CL_SUCCESS);
    sleep_ms(35);
    clReleaseMemObject(in);
    trial_done(trial);
  }
  clReleaseCommandQueue(queue);
  clReleaseContext(dev.context);
  return 0;
}
