// Usage: gpu_runtime leaking|healthy|long spin|yield|blocking. Real kernels through libcudart.
#include <cstdio>
#include <cstdlib>
#include <cstring>

#define CHECK(call) ((call) == cudaSuccess ? (void)0 : abort())

__global__ void touch(float *data) { data[threadIdx.x] = 1; }

static __device__ unsigned long long now_ns() {
  unsigned long long time;
  asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(time));
  return time;
}

// It ends by itself, so that no test leaves the GPU stuck.
__global__ void long_kernel(unsigned long long length_ns) {
  for (unsigned long long start = now_ns(); now_ns() - start < length_ns;) continue;
}

static void run_trial(bool leaks) {
  float *data, *pinned;
  cudaStream_t stream;
  cudaEvent_t event;
  CHECK(cudaMalloc(&data, 1 << 20));
  CHECK(cudaMallocHost(&pinned, 1 << 20));
  CHECK(cudaStreamCreate(&stream));
  CHECK(cudaEventCreate(&event));
  touch<<<1, 32, 0, stream>>>(data);
  CHECK(cudaEventRecord(event, stream));
  CHECK(cudaEventSynchronize(event));
  if (leaks) return;
  CHECK(cudaEventDestroy(event));
  CHECK(cudaStreamDestroy(stream));
  CHECK(cudaFreeHost(pinned));
  CHECK(cudaFree(data));
}

int main(int argc, char **argv) {
  if (argc != 3) return 2;
  CHECK(cudaSetDeviceFlags(strcmp(argv[2], "spin") == 0    ? cudaDeviceScheduleSpin
                           : strcmp(argv[2], "yield") == 0 ? cudaDeviceScheduleYield
                                                           : cudaDeviceScheduleBlockingSync));
  if (strcmp(argv[1], "long") == 0) {
    long_kernel<<<3, 32>>>(12000000000ull);
    CHECK(cudaDeviceSynchronize());
    return 0;
  }
  for (int trial = 0; trial < 40; trial++) {
    run_trial(strcmp(argv[1], "leaking") == 0);
    printf("trial %d\n", trial);
    fflush(stdout);
  }
}
