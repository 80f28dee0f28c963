// Usage: cl_finish. Waits in clFinish for an event that a thread will never get round to setting.
#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <pthread.h>
#include <unistd.h>

static void *set_later(void *event) {
  sleep(3600);
  clSetUserEventStatus(event, CL_COMPLETE);
  return NULL;
}

int main(void) {
  cl_platform_id platform;
  cl_device_id device;
  clGetPlatformIDs(1, &platform, NULL);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
  cl_event event = clCreateUserEvent(context, NULL);
  pthread_t thread;
  pthread_create(&thread, NULL, set_later, event);
  clEnqueueMarkerWithWaitList(queue, 1, &event, NULL);
  return clFinish(queue) != CL_SUCCESS;
}
