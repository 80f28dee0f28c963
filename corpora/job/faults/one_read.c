// A message on a stream socket is taken to arrive in one read.
#include "job.h"

int main(int argc, char **argv) {
  int ends[2];
  char message[100] = "";
  require(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
  for (size_t sent = 0; sent < sizeof message;)
    sent += (size_t)write(ends[1], message + sent, sizeof message - sent);
  size_t got = 0;
  do got += (size_t)read(ends[0], message + got, sizeof message - got);
  while (argc > 1 && got < sizeof message);
  require(got == sizeof message);
}
