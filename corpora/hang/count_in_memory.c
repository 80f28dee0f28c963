/* A loop keeps its whole state in memory, and the same values in its registers. */
#include "cases.h"

static long count;

int main(void) {
  for (double end = now() + LULL_US / 1e6; now() < end;) {
    count = 1 << 30;
    __asm__ volatile("1: subq $1, %0; jnz 1b" : "+m"(count));
  }
}
