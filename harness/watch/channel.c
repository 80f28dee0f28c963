#include "watch/channel.h"

#include <errno.h>
#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/io.h"
#include "process/proc.h"

enum { LINE_SIZE = SD_PHASE_NAME_MAX + 16, CLIENTS_MAX = 4096, EVENTS_AT_ONCE = 16 };

static const char *const words[] = {
    [SD_REQUEST_MARK] = "mark", [SD_REQUEST_BEGIN] = "begin", [SD_REQUEST_END] = "end"};

typedef struct client {
  int fd;
  char line[LINE_SIZE];
  size_t size; // LINE_SIZE if the line is too long
} client;

struct sd_channel {
  int listener, events;
  char setting[64];
  SD_LIST(client *) clients;
};

// A name in the abstract namespace needs no folder, and leaves nothing behind.
static socklen_t address_of(const char *name, struct sockaddr_un *out) {
  *out = (struct sockaddr_un){.sun_family = AF_UNIX};
  snprintf(out->sun_path + 1, sizeof out->sun_path - 1, "%s", name);
  return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + strlen(out->sun_path + 1));
}

static bool listen_to(sd_channel *channel, int fd, client *from) {
  struct epoll_event event = {EPOLLIN, {.ptr = from}};
  return epoll_ctl(channel->events, EPOLL_CTL_ADD, fd, &event) == 0;
}

sd_status sd_channel_open(sd_channel **out, sd_error *err) {
  sd_channel *channel = *out = sd_alloc(1, sizeof *channel);
  uint64_t unique = (uint64_t)sd_now_ns();
  snprintf(channel->setting, sizeof channel->setting, SD_CHANNEL_VARIABLE "=shakedown-%d-%" PRIx64,
           getpid(), sd_random_next(&unique));
  struct sockaddr_un address;
  socklen_t size = address_of(channel->setting + sizeof SD_CHANNEL_VARIABLE, &address);
  channel->events = epoll_create1(EPOLL_CLOEXEC);
  channel->listener = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
  if (bind(channel->listener, (struct sockaddr *)&address, size) == 0 &&
      listen(channel->listener, SOMAXCONN) == 0 && listen_to(channel, channel->listener, NULL))
    return SD_OK;
  sd_error_set_errno(err, "cannot open the socket for the job's marks");
  sd_channel_close(SD_MOVE(*out));
  return sd_error_status(err);
}

static void drop(sd_channel *channel, client *gone) {
  SD_EACH(each, &channel->clients) {
    if (*each == gone) *each = channel->clients.items[--channel->clients.count];
  }
  // A fork of ours may hold the socket too, and would keep it in the set.
  epoll_ctl(channel->events, EPOLL_CTL_DEL, gone->fd, NULL);
  close(gone->fd);
  free(gone);
}

void sd_channel_close(sd_channel *channel) {
  if (!channel) return;
  while (channel->clients.count) drop(channel, channel->clients.items[0]);
  free(channel->clients.items);
  sd_close(&channel->listener);
  sd_close(&channel->events);
  free(channel);
}

const char *sd_channel_setting(const sd_channel *channel) { return channel->setting; }
int sd_channel_fd(const sd_channel *channel) { return channel->events; }

static bool may_speak(int fd, pid_t keeper) {
  struct ucred peer;
  if (getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) != 0) return false;
  if (peer.uid == geteuid()) return true;
  sd_proc_stat stat = {.parent = peer.pid};
  while (stat.parent != keeper && stat.parent > 1 && sd_proc_read_stat(stat.parent, &stat))
    continue;
  return stat.parent == keeper;
}

// The monitors need descriptors too.
static size_t clients_max(void) {
  size_t share = (size_t)sysconf(_SC_OPEN_MAX) / 4;
  return share < CLIENTS_MAX ? share : CLIENTS_MAX;
}

static void admit(sd_channel *channel, pid_t keeper) {
  int fd = accept4(channel->listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
  // Clients that cannot be accepted would wait for ever.
  if (fd < 0 && (errno == EMFILE || errno == ENFILE)) sd_close(&channel->listener);
  if (fd < 0) return;
  client *added = *SD_PUSH(&channel->clients) = sd_alloc(1, sizeof *added);
  added->fd = fd;
  if (channel->clients.count > clients_max() || !may_speak(fd, keeper) ||
      !listen_to(channel, fd, added))
    drop(channel, added);
}

static const char *obey(client *from, const sd_channel_handler *handler, sd_question *question) {
  if (from->size == LINE_SIZE) return "the line is too long";
  from->line[from->size - (from->size && from->line[from->size - 1] == '\r')] = '\0';
  char *name = from->line;
  const char *word = strsep(&name, " ");
  for (size_t request = 0; request < SD_COUNT(words); request++) {
    bool takes_name = request == SD_REQUEST_BEGIN;
    if (strcmp(word, words[request]) == 0 && takes_name == (name && *name))
      return handler->obey(handler->context, (sd_request)request, name);
  }
  *question = (sd_question){word, name ? name : ""};
  handler->ask(handler->context, question);
  return question->is_known ? NULL : "send mark, begin NAME or end";
}

static void serve_line(client *from, const sd_channel_handler *handler) {
  sd_question question = {0};
  const char *refusal = obey(from, handler, &question);
  const char *more = refusal ? refusal : sd_buffer_text(&question.answer);
  SD_AUTO_FREE char *answer =
      sd_format("%s%s%s\n", refusal ? "error" : "ok", *more ? " " : "", more);
  // A job need not read the answers. One that does must not wait for the rest of a long one.
  ssize_t sent = send(from->fd, answer, strlen(answer), MSG_NOSIGNAL);
  if (*more && sent != (ssize_t)strlen(answer)) shutdown(from->fd, SHUT_WR);
  sd_buffer_free(&question.answer);
  from->size = 0;
}

static void serve_client(sd_channel *channel, client *from, const sd_channel_handler *handler) {
  char text[4096];
  ssize_t size = read(from->fd, text, sizeof text);
  if (size == 0 || (size < 0 && errno != EAGAIN)) drop(channel, from);
  for (ssize_t i = 0; i < size; i++) {
    if (text[i] == '\n') serve_line(from, handler);
    else if (from->size < LINE_SIZE) from->line[from->size++] = text[i];
  }
}

void sd_channel_serve(sd_channel *channel, pid_t keeper, const sd_channel_handler *handler) {
  struct epoll_event events[EVENTS_AT_ONCE];
  int count = epoll_wait(channel->events, events, EVENTS_AT_ONCE, 0);
  for (int i = 0; i < count; i++) {
    if (events[i].data.ptr) serve_client(channel, events[i].data.ptr, handler);
    else admit(channel, keeper);
  }
}

sd_status sd_channel_send(sd_request request, const char *name, sd_error *err) {
  if (name && (!*name || strlen(name) > SD_PHASE_NAME_MAX || strpbrk(name, "\r\n")))
    return sd_fail(err, SD_INVALID, "a phase's name must be one line of 1 to %d bytes",
                   SD_PHASE_NAME_MAX);
  const char *watch = getenv(SD_CHANNEL_VARIABLE);
  if (!watch || !*watch) return SD_OK;
  struct sockaddr_un address;
  socklen_t size = address_of(watch, &address);
  SD_AUTO_FD fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
  SD_AUTO_FREE char *line =
      sd_format("%s%s%s\n", words[request], name ? " " : "", name ? name : "");
  char answer[100] = "";
  size_t got = 0;
  // A job that was left running has outlived its watch.
  if (connect(fd, (struct sockaddr *)&address, size) != 0 ||
      sd_write_all(fd, line, strlen(line), SD_NO_DEADLINE, err) != SD_OK ||
      sd_read_some(fd, answer, sizeof answer - 1, SD_NO_DEADLINE, &got, err) != SD_OK)
    return SD_OK;
  if (strcmp(answer, "ok\n") == 0) return SD_OK;
  const char *reason = answer + strlen("error ");
  return sd_fail(err, SD_INVALID, "%.*s", (int)strcspn(reason, "\n"), reason);
}
