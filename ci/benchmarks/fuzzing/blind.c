// Preloaded into a libFuzzer program, this makes every input random bytes of a random length.
#include <stdint.h>
#include <stdlib.h>

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t size_max, unsigned seed);

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t size_max, unsigned seed) {
  size = 1 + (size_t)rand_r(&seed) % size_max;
  for (size_t i = 0; i < size; i++) data[i] = (uint8_t)rand_r(&seed);
  return size;
}
