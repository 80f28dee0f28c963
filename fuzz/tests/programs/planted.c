// A user's own fuzz target. The variable PLANTED says what an input with a '!' before a '?' does.
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void *volatile kept;
static volatile int sink;

static __attribute__((noinline)) void use_after_free(void) {
  kept = malloc(8);
  free(kept);
  sink = *(volatile uint8_t *)kept;
}

static __attribute__((noinline)) void overflow(void) {
  static volatile size_t size = 8;
  kept = calloc(size, 1);
  sink = ((volatile uint8_t *)kept)[size];
  free(kept);
}

static __attribute__((noinline)) void lose_blocks(void) {
  for (int i = 0; i < 8; i++) kept = malloc(24);
  kept = NULL;
}

static __attribute__((noinline)) void lock_twice(void) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  pthread_mutex_lock(&lock);
  pthread_mutex_lock(&lock);
}

static __attribute__((noinline)) void eat_memory(void) {
  for (int i = 0; i < 400; i++) {
    void **block = memset(malloc(1 << 20), 1, 1 << 20);
    *block = kept;
    kept = block;
  }
  sleep(30);
}

static void crash_on_third_call(void) {
  static int calls;
  if (++calls == 3) overflow();
}

// Each length of a run of one byte is new coverage, so the corpus keeps growing.
static void branch(const uint8_t *data, size_t size) {
  for (size_t i = 1; i < size; i++) {
    if (data[i] == data[i - 1]) sink++;
    else if (data[i] > data[i - 1]) sink--;
  }
}

static bool is(const char *planted, const char *name) { return strcmp(planted, name) == 0; }

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  const char *planted = getenv("PLANTED");
  branch(data, size);
  const uint8_t *mark = size ? memchr(data, '!', size) : NULL;
  if (!planted || !mark || !memchr(mark, '?', size - (size_t)(mark - data))) return 0;
  if (is(planted, "two") && data[0] == '!') overflow();
  else if (is(planted, "two") || is(planted, "free")) use_after_free();
  else if (is(planted, "leak")) lose_blocks();
  else if (is(planted, "deadlock")) lock_twice();
  else if (is(planted, "slow")) usleep(2500000);
  else if (is(planted, "memory")) eat_memory();
  else if (is(planted, "stateful")) crash_on_third_call();
  return 0;
}
