/* A reader that takes one reply per trial out of a receive buffer. */
#define _GNU_SOURCE
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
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

#define REPLY_BYTES 3000

struct buffer {
  unsigned char *data;
  size_t start, end;
};

NOINLINE static void buffer_append(struct buffer *buf, const void *bytes, size_t size) {
  buf->data = realloc(buf->data, buf->end + size);
  CHECK(buf->data);
  memcpy(buf->data + buf->end, bytes, size);
  buf->end += size;
}

NOINLINE static int buffer_take(struct buffer *buf, size_t size) {
  int tag = buf->data[buf->start];

  buf->start += size;
  return tag;
}

int main(void) {
  struct buffer buf = {0};
  unsigned char packet[REPLY_BYTES / 3];

  for (int trial = 1; trial <= TRIALS; trial++) {
    memset(packet, trial, sizeof packet);
    for (int i = 0; i < 3; i++) {
      sleep_ms(13);
      buffer_append(&buf, packet, sizeof packet);
    }
    CHECK(buffer_take(&buf, REPLY_BYTES) == trial);
    trial_done(trial);
  }
  free(buf.data);
  return 0;
}
