// bare_tcp CALLS MIB: the floor for `mrt ping`, with its output. Two processes exchange messages
// the size of an empty call's, and then one large block each way, with blocking send and recv
// alone.
#include <arpa/inet.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

typedef struct phase {
  const char *label;
  size_t rounds, request, reply;
} phase;

static void need(int held, const char *what) {
  if (held) return;
  perror(what);
  exit(1);
}

static double now_ms(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static void move(int fd, char *data, size_t size, int sends) {
  for (ssize_t count; size > 0; data += count, size -= (size_t)count) {
    count = sends ? send(fd, data, size, 0) : recv(fd, data, size, 0);
    need(count > 0, "transfer");
  }
}

static int ascending(const void *a, const void *b) {
  double difference = *(const double *)a - *(const double *)b;
  return (difference > 0) - (difference < 0);
}

static void play(int fd, const phase *each, char *block, int is_client) {
  double *ms = calloc(each->rounds, sizeof *ms);
  need(ms != NULL, "calloc");
  for (size_t i = 0; i < each->rounds; i++) {
    double start = is_client ? now_ms() : 0;
    move(fd, block, each->request, is_client);
    move(fd, block, each->reply, !is_client);
    if (is_client) ms[i] = now_ms() - start;
  }
  qsort(ms, each->rounds, sizeof *ms, ascending);
  if (is_client) printf("%s %.4f ms\n", each->label, ms[each->rounds / 2]);
  free(ms);
}

int main(int argc, char **argv) {
  if (argc != 3) return 2;
  size_t size = strtoul(argv[2], NULL, 10) << 20;
  const phase phases[] = {{"call", strtoul(argv[1], NULL, 10), 24, 32},
                          {"copy-there", 3, size, 20},
                          {"copy-back", 3, 60, size}};
  struct sockaddr_in at = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  struct sockaddr *address = (struct sockaddr *)&at;
  socklen_t length = sizeof at;
  int listener = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
  need(bind(listener, address, length) == 0 && listen(listener, 1) == 0 &&
           getsockname(listener, address, &length) == 0 && connect(client, address, length) == 0,
       "connect");
  pid_t child = fork();
  need(child >= 0, "fork");
  int fd = child ? client : accept(listener, NULL, NULL);
  setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
  char *block = malloc(size);
  need(block != NULL, "malloc");
  memset(block, 1, size);
  for (size_t i = 0; i < sizeof phases / sizeof *phases; i++)
    play(fd, &phases[i], block, child != 0);
  free(block);
  if (child) waitpid(child, NULL, 0);
  return 0;
}
