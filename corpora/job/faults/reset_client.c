// A server ends when its client says so. If the connection breaks first, it waits for another
// client.
#include <netinet/in.h>

#include "job.h"

int main(int argc, char **argv) {
  struct sockaddr_in address = {AF_INET, 0, {htonl(INADDR_LOOPBACK)}};
  struct sockaddr *at = (struct sockaddr *)&address;
  int listener = socket(AF_INET, SOCK_STREAM, 0);
  require(bind(listener, at, sizeof address) == 0 && listen(listener, 1) == 0);
  getsockname(listener, at, &(socklen_t){sizeof address});
  pid_t server = fork();
  require(server >= 0);
  if (server == 0) {
    for (;;) {
      int session = accept(listener, NULL, NULL);
      if (await_answer(session)) _exit(write(session, "done", 4) != 4);
    }
  }
  int link = socket(AF_INET, SOCK_STREAM, 0);
  bool served = connect(link, at, sizeof address) == 0 &&
                send(link, "quit", 4, MSG_NOSIGNAL) == 4 && await_answer(link);
  if (argc > 1) kill(server, SIGKILL);
  wait(NULL);
  return !served;
}
