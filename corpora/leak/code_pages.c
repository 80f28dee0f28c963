/* A code generator that places each candidate in pages of its own. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#define TRIALS 60
#define NOINLINE __attribute__((noinline))
#define CHECK(ok)                                                                                  \
  do {                                                                                             \
    if (!(ok)) {                                                                                   \
      fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #ok);                             \
      exit(1);                                                                                     \
    }                                                                                              \
  } while (0)

static void trial_done(int trial) {
  printf("trial %d done\n", trial);
  fflush(stdout);
}

static void sleep_ms(long ms) {
  struct timespec left = {ms / 1000, ms % 1000 * 1000000};

  while (nanosleep(&left, &left) != 0 && errno == EINTR) continue;
}

static void fill(void *data, int byte, size_t size) {
  memset(data, byte, size);
  __asm__ volatile("" : : "r"(data) : "memory"); /* keep the stores */
}

#define CODE_BYTES (256 * 1024)
#define SCRATCH_BYTES (1024 * 1024)

NOINLINE static unsigned char *map_scratch(void) {
  void *pages =
      mmap(NULL, SCRATCH_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

  CHECK(pages != MAP_FAILED);
  return pages;
}

NOINLINE static unsigned char *map_code(const unsigned char *image, size_t size) {
  void *pages = mmap(NULL, CODE_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

  CHECK(pages != MAP_FAILED);
  memcpy(pages, image, size);
  CHECK(mprotect(pages, CODE_BYTES, PROT_READ) == 0);
  return pages;
}

int main(void) {
  for (int trial = 1; trial <= TRIALS; trial++) {
    unsigned char *scratch = map_scratch();
    unsigned char *code;

    fill(scratch, trial, 20000);
    code = map_code(scratch, 20000);
    sleep_ms(38);
    CHECK(code[0] == trial);
    CHECK(munmap(scratch, SCRATCH_BYTES) == 0);
    trial_done(trial);
  }
  return 0;
}
