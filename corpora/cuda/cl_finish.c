// Usage: cl_finish held|endless|healthy. Runs three kernels, each seen to finish in another way,
// and waits in clFinish for a fourth: behind an event that is never set in time, endless, or short.
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <pthread.h>
#include <string.h>
#include <unistd.h>

static void *set_later(void *event) {
  sleep(3600);
  clSetUserEventStatus(event, CL_COMPLETE);
  return NULL;
}

int main(int argc, char **argv) {
  const char *source = "kernel void reduce(global volatile int *flag) { while (*flag) {} }";
  cl_platform_id platform;
  cl_device_id device;
  clGetPlatformIDs(1, &platform, NULL);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  clBuildProgram(program, 1, &device, NULL, NULL, NULL);
  cl_kernel kernel = clCreateKernel(program, "reduce", NULL);
  cl_int value = 0;
  cl_mem flag = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof value, &value, NULL);
  clSetKernelArg(kernel, 0, sizeof flag, &flag);

  const size_t block[] = {4, 1};
  cl_event event;
  clEnqueueNDRangeKernel(queue, kernel, 1, NULL, (size_t[]){4}, block, 0, NULL, NULL);
  clFinish(queue);
  clEnqueueNDRangeKernel(queue, kernel, 1, NULL, (size_t[]){8}, block, 0, NULL, NULL);
  clEnqueueReadBuffer(queue, flag, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL);
  clEnqueueNDRangeKernel(queue, kernel, 1, NULL, (size_t[]){12}, block, 0, NULL, &event);
  clWaitForEvents(1, &event);

  value = strcmp(argv[1], "endless") == 0;
  clEnqueueWriteBuffer(queue, flag, CL_TRUE, 0, sizeof value, &value, 0, NULL, NULL);
  if (strcmp(argv[1], "held") == 0) {
    event = clCreateUserEvent(context, NULL);
    pthread_t thread;
    pthread_create(&thread, NULL, set_later, event);
    clEnqueueMarkerWithWaitList(queue, 1, &event, NULL);
  }
  clEnqueueNDRangeKernel(queue, kernel, 2, NULL, (size_t[]){16, 2}, block, 0, NULL, NULL);
  return clFinish(queue) != CL_SUCCESS;
}
