// trials.h: the frame of the programs that hold several cases. Each runs the case that its first
// argument names, and with a second argument, "cured", that case's healthy twin.
#pragma once
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <limits.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define NOINLINE __attribute__((noinline))
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define CHECK(ok)                                                                                  \
  do {                                                                                             \
    if (!(ok)) {                                                                                   \
      fprintf(stderr, "%s:%d: failed: %s\n", __FILE__, __LINE__, #ok);                             \
      exit(1);                                                                                     \
    }                                                                                              \
  } while (0)

static bool cured;
static int trial, trials = 60;

// Keeps the compiler from removing an allocation, and a call from becoming a jump.
static inline void *used(void *pointer) {
  __asm__ volatile("" : : "r"(pointer) : "memory");
  return pointer;
}

static inline uint32_t random_below(uint32_t limit) {
  static uint64_t state;
  if (!state) state = getenv("SEED") ? strtoull(getenv("SEED"), NULL, 10) * 7919 + 1 : 1;
  state = state * 6364136223846793005u + 1442695040888963407u;
  return (uint32_t)(state >> 33) % limit;
}

static inline char *temporary(char path[PATH_MAX], const char *name) {
  snprintf(path, PATH_MAX, "%s/%s", getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp", name);
  return path;
}

typedef struct named_case {
  const char *name;
  void (*run_trial)(void);
} named_case;

// No trial sleeps and no mark is flushed. TRIALS in the environment changes their number.
static inline int run_case(const named_case *cases, size_t count, int argc, char **argv) {
  cured = argc > 2;
  if (getenv("TRIALS")) trials = (int)strtol(getenv("TRIALS"), NULL, 10);
  for (size_t i = 0; argc > 1 && i < count; i++) {
    if (strcmp(argv[1], cases[i].name) != 0) continue;
    for (trial = 1; trial <= trials; trial++) {
      cases[i].run_trial();
      printf("trial %d done\n", trial);
    }
    return 0;
  }
  fprintf(stderr, "no such case\n");
  return 2;
}
