/* An OpenMP team waits at a barrier for one member that sleeps. */
#include "cases.h"

#include <omp.h>

int main(void) {
#pragma omp parallel num_threads(3)
  {
    if (omp_get_thread_num() == 1) usleep(LULL_US);
  }
}
