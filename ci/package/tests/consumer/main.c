// A program of someone else's that uses the installed libmrt.
#include <stdio.h>

#include "runtime/device/memory.h"

int main(void) {
  const float in[] = {1, 2, 3};
  float out[3] = {0};
  MRT_AUTO mrt_tensor *tensor = NULL;
  sd_error err;
  mrt_layout layout = {MRT_FLOAT32, 1, (const int64_t[]){3}};
  if (mrt_tensor_new((DLDevice){kDLCPU, 0}, layout, &tensor, &err) != SD_OK ||
      mrt_tensor_write(tensor, in, sizeof in, SD_NO_DEADLINE, &err) != SD_OK ||
      mrt_tensor_read(tensor, out, sizeof out, SD_NO_DEADLINE, &err) != SD_OK) {
    fprintf(stderr, "%s\n", err.message);
    return 1;
  }
  printf("%g\n", (double)out[2]);
  return 0;
}
