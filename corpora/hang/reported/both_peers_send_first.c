/* Two peers each send a block larger than the TCP buffers before either of them reads.
 * https://github.com/GerHobbelt/civet-webserver/issues/1 */
#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

static char tensor[4 << 20];

__attribute__((noinline)) void send_tensor(int fd) {
  for (size_t done = 0; done < sizeof tensor;) {
    ssize_t count = send(fd, tensor + done, sizeof tensor - done, 0);
    if (count <= 0) exit(1);
    done += (size_t)count;
  }
}

static void receive_tensor(int fd) {
  if (recv(fd, tensor, sizeof tensor, MSG_WAITALL) != (ssize_t)sizeof tensor) exit(1);
}

static int new_socket(void) {
  int fd = socket(AF_INET, SOCK_STREAM, 0), size = 128 << 10;
  setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &size, sizeof size);
  setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &size, sizeof size);
  return fd;
}

int main(int argc, char **argv) {
  int fixed = argc > 1 && strcmp(argv[1], "--fixed") == 0;
  struct sockaddr_in local = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  struct sockaddr *address = (struct sockaddr *)&local;
  socklen_t length = sizeof local;
  int listener = new_socket();
  if (bind(listener, address, length) || listen(listener, 1) ||
      getsockname(listener, address, &length))
    return 1;
  if (fork() == 0) {
    close(listener);
    int fd = new_socket();
    if (connect(fd, address, length)) return 1;
    if (fixed) {
      sleep(4); /* a slow start */
      receive_tensor(fd);
    }
    send_tensor(fd);
    if (!fixed) receive_tensor(fd);
    return 0;
  }
  int fd = accept(listener, NULL, NULL), status = 1;
  close(listener);
  send_tensor(fd);
  receive_tensor(fd);
  wait(&status);
  return status != 0;
}
