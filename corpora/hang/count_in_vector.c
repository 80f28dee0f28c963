/* A loop keeps its whole state in a floating-point register. */
#include "cases.h"

int main(void) {
  for (double end = now() + LULL_US / 1e6; now() < end;) {
    double sum = 0;
    while (sum < 1e9) sum += 1;
  }
}
