#include "runtime/device/opencl_driver.h"

#include "runtime/device/backend.h"

#include <dlfcn.h>
#include <pthread.h>

enum { PLATFORMS_MAX = 16 };

mrt_opencl_calls mrt_cl;

static pthread_once_t start_once = PTHREAD_ONCE_INIT;
static atomic_bool started, inherited;
static const char *why_none = "no OpenCL driver offers a device\n"
                              "  Install your accelerator's driver, or pocl-opencl-icd";
static cl_device_id devices[MRT_DEVICES_MAX];
static cl_uint device_count;

static bool load_library(void) {
  void *library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library) return false;
  bool complete = true;
#define X(name) complete &= (mrt_cl.name = dlsym(library, #name)) != NULL;
  MRT_OPENCL_CALLS(X)
#undef X
  return complete;
}

static void add_devices(cl_platform_id platform, cl_device_type type) {
  cl_uint room = MRT_DEVICES_MAX - device_count;
  cl_uint found = 0;
  if (mrt_cl.clGetDeviceIDs(platform, type, room, devices + device_count, &found) == CL_SUCCESS)
    device_count += found < room ? found : room;
}

static void notice_fork(void) { atomic_store(&inherited, atomic_load(&started)); }

static void start_driver(void) {
  static const cl_device_type preference[] = {CL_DEVICE_TYPE_GPU, CL_DEVICE_TYPE_ACCELERATOR,
                                              CL_DEVICE_TYPE_CPU};
  if (!load_library()) {
    why_none = "libOpenCL.so.1 is missing, or older than OpenCL 1.2\n  Install ocl-icd-libopencl1";
    return;
  }
  pthread_atfork(NULL, NULL, notice_fork);
  atomic_store(&started, true);
  cl_platform_id platforms[PLATFORMS_MAX];
  cl_uint count = 0;
  if (mrt_cl.clGetPlatformIDs(PLATFORMS_MAX, platforms, &count) != CL_SUCCESS) count = 0;
  for (size_t rank = 0; rank < SD_COUNT(preference); rank++)
    for (cl_uint i = 0; i < count && i < PLATFORMS_MAX; i++)
      add_devices(platforms[i], preference[rank]);
  atomic_store(&started, count > 0);
}

bool mrt_devices_forbid_fork(void) { return atomic_load(&started); }

bool mrt_opencl_inherited(void) { return atomic_load(&inherited); }

sd_status mrt_opencl_find(int index, cl_device_id *out, sd_error *err) {
  if (mrt_opencl_inherited())
    return sd_fail(err, SD_DENIED,
                   "OpenCL was started before this process was forked, and would hang here\n"
                   "  Fork before the first use of OpenCL, or start a new program");
  pthread_once(&start_once, start_driver);
  if (device_count == 0) return sd_fail(err, SD_ABSENT, "%s", why_none);
  if ((cl_uint)index >= device_count)
    return sd_fail(err, SD_ABSENT, "there is no device opencl:%d\n  The last is opencl:%u", index,
                   device_count - 1);
  *out = devices[index];
  return SD_OK;
}

sd_status mrt_opencl_status(cl_int code, const char *doing, sd_error *err) {
#define ROW(name, status)                                                                          \
  { name, status, #name }
  static const struct {
    cl_int code;
    sd_status status;
    const char *name;
  } known[] = {
      ROW(CL_DEVICE_NOT_AVAILABLE, SD_FAILED),
      ROW(CL_COMPILER_NOT_AVAILABLE, SD_FAILED),
      ROW(CL_MEM_OBJECT_ALLOCATION_FAILURE, SD_NO_MEMORY),
      ROW(CL_OUT_OF_RESOURCES, SD_FAILED),
      ROW(CL_OUT_OF_HOST_MEMORY, SD_NO_MEMORY),
      ROW(CL_BUILD_PROGRAM_FAILURE, SD_FAILED),
      ROW(CL_INVALID_VALUE, SD_INVALID),
      ROW(CL_INVALID_BUFFER_SIZE, SD_NO_MEMORY),
      ROW(CL_INVALID_ARG_SIZE, SD_INVALID),
      ROW(CL_INVALID_KERNEL_ARGS, SD_INVALID),
      ROW(CL_INVALID_WORK_GROUP_SIZE, SD_INVALID),
      ROW(CL_INVALID_WORK_ITEM_SIZE, SD_INVALID),
      ROW(CL_INVALID_GLOBAL_WORK_SIZE, SD_INVALID),
  };
#undef ROW
  if (code == CL_SUCCESS) return SD_OK;
  for (size_t i = 0; i < SD_COUNT(known); i++)
    if (known[i].code == code) return sd_fail(err, known[i].status, "%s: %s", doing, known[i].name);
  return sd_fail(err, SD_FAILED, "%s: OpenCL error %d", doing, code);
}
