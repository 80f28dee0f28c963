// Leaks of OpenCL objects, with the library loaded by dlopen as TVM loads it.
#include "trials.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <dlfcn.h>
#include <sys/wait.h>

static void *library;
#define CL(function) ((__typeof__(&function))dlsym(library, #function))

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;
static cl_mem buffer;

static void open_device(void) {
  cl_platform_id platform;
  CHECK((library = dlopen("libOpenCL.so.1", RTLD_LAZY)));
  CHECK(CL(clGetPlatformIDs)(1, &platform, NULL) == CL_SUCCESS);
  CHECK(CL(clGetDeviceIDs)(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL) == CL_SUCCESS);
  CHECK((context = CL(clCreateContext)(NULL, 1, &device, NULL, NULL, NULL)));
  CHECK((queue = CL(clCreateCommandQueue)(context, device, 0, NULL)));
  CHECK((buffer = CL(clCreateBuffer)(context, CL_MEM_READ_WRITE, 4096, NULL, NULL)));
}

NOINLINE static void share_buffer(void) {
  cl_mem shared = CL(clCreateBuffer)(context, CL_MEM_READ_WRITE, 32768, NULL, NULL);
  CHECK(CL(clEnqueueCopyBuffer)(queue, buffer, shared, 0, 0, 4096, 0, NULL, NULL) == CL_SUCCESS);
  CHECK(CL(clFinish)(queue) == CL_SUCCESS && CL(clRetainMemObject)(shared) == CL_SUCCESS);
  for (int i = 0; i < 1 + cured; i++) CL(clReleaseMemObject)(shared);
}

NOINLINE static void make_queue(void) {
  cl_command_queue own = CL(clCreateCommandQueue)(context, device, 0, NULL);
  if (cured) CL(clReleaseCommandQueue)(own);
}

NOINLINE static void time_read(void) {
  char host[64];
  cl_event done;
  CHECK(CL(clEnqueueReadBuffer)(queue, buffer, CL_TRUE, 0, sizeof host, host, 0, NULL, &done) ==
        CL_SUCCESS);
  if (cured) CL(clReleaseEvent)(done);
}

static cl_program new_program(void) {
  const char *source = "kernel void zero(global int *out) { *out = 0; }";
  return CL(clCreateProgramWithSource)(context, 1, &source, NULL, NULL);
}

NOINLINE static void make_program(void) {
  cl_program program = used(new_program());
  if (cured) CL(clReleaseProgram)(program);
}

NOINLINE static void make_kernel(void) {
  static cl_program program;
  if (!program)
    CHECK(CL(clBuildProgram)(program = new_program(), 0, NULL, "", NULL, NULL) == CL_SUCCESS);
  cl_kernel kernel = CL(clCreateKernel)(program, "zero", NULL);
  CHECK(kernel);
  if (cured) CL(clReleaseKernel)(kernel);
}

// The loader does not set its layers up again in a child, which then has all the trials.
NOINLINE static void make_buffer_in_child(void) {
  pid_t child = trial == 1 ? fork() : 0;
  if (child) _exit(waitpid(child, NULL, 0) != child);
  cl_mem own = used(CL(clCreateBuffer)(context, CL_MEM_READ_WRITE, 32768, NULL, NULL));
  if (cured) CL(clReleaseMemObject)(own);
}

int main(int argc, char **argv) {
  static const named_case cases[] = {{"retained", share_buffer}, {"queue", make_queue},
                                     {"event", time_read},       {"program", make_program},
                                     {"kernel", make_kernel},    {"forked", make_buffer_in_child}};
  open_device();
  return run_case(cases, COUNT(cases), argc, argv);
}
