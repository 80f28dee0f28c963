#include "runtime/workers/manager.h"

#include <errno.h>
#include <signal.h>
#include <sys/socket.h>

#include "base/io.h"
#include "base/text.h"
#include "runtime/workers/host.h"
#include "runtime/workers/message.h"

typedef struct manager {
  mrt_host *host;
  int commands, results;
  mrt_inbox inbox;
  bool spawned[MRT_WORKERS_MAX];
} manager;

// It may block, since the pool never waits for this process without reading.
static sd_status report(const manager *self, mrt_message_kind kind, size_t slot, sd_bytes body,
                        sd_error *err) {
  SD_AUTO_BUFFER out = {0};
  mrt_message_encode(&(mrt_message){.kind = kind, .slot = (uint32_t)slot, .body = body}, &out);
  SD_TRY(sd_buffer_check(&out, err));
  return sd_write_all(self->results, out.data, out.size, SD_NO_DEADLINE, err);
}

static sd_status spawn(manager *self, const mrt_message *command, sd_error *err) {
  char name[32];
  snprintf(name, sizeof name, "%.*s", (int)command->body.size, (const char *)command->body.data);
  sd_error failure;
  self->spawned[command->slot] =
      self->host->ops->spawn(self->host, command->slot, name, &failure) == SD_OK;
  if (self->spawned[command->slot]) return SD_OK;
  sd_error_prefix(&failure, "did not start");
  return report(self, MRT_MESSAGE_ENDED, command->slot, sd_bytes_of(failure.message), err);
}

static sd_status obey(manager *self, const mrt_message *command, sd_error *err) {
  mrt_host *host = self->host;
  size_t slot = command->slot;
  if (slot >= MRT_WORKERS_MAX) return sd_fail(err, SD_PROTOCOL, "there is no slot %zu", slot);
  if (command->kind == MRT_MESSAGE_SPAWN) return spawn(self, command, err);
  if (!self->spawned[slot]) return SD_OK; // sent before the pool heard that the spawn failed
  switch (command->kind) {
  case MRT_MESSAGE_BYTES: host->ops->send(host, slot, command->body); return SD_OK;
  case MRT_MESSAGE_SIGNAL_WORKER:
    host->ops->signal(host, slot, MRT_REACH_WORKER, (int)command->number);
    return SD_OK;
  case MRT_MESSAGE_SIGNAL_GROUP:
    host->ops->signal(host, slot, MRT_REACH_GROUP, (int)command->number);
    return SD_OK;
  case MRT_MESSAGE_RELEASE: host->ops->release(host, slot); return SD_OK;
  default: return sd_fail(err, SD_PROTOCOL, "message %d is not for a manager", command->kind);
  }
}

static sd_status take_commands(manager *self, sd_error *err) {
  uint8_t chunk[1 << 16];
  ssize_t count = TEMP_FAILURE_RETRY(recv(self->commands, chunk, sizeof chunk, MSG_DONTWAIT));
  if (count < 0 && errno == EAGAIN) return SD_OK;
  if (count <= 0) return sd_fail(err, SD_CLOSED, "the pool has gone");
  SD_TRY(mrt_inbox_add(&self->inbox, (sd_bytes){chunk, (size_t)count}, err));
  mrt_message command;
  sd_status status;
  while ((status = mrt_inbox_next(&self->inbox, &command, err)) == SD_OK)
    SD_TRY(obey(self, &command, err));
  return status == SD_NEED_MORE ? SD_OK : status;
}

static sd_status relay(manager *self, sd_error *err) {
  SD_TRY(mrt_fork_host_new(&self->host, err));
  for (;;) {
    mrt_host_event event = self->host->ops->wait(self->host, self->commands, SD_NO_DEADLINE);
    if (event.kind != MRT_HOST_NOTHING)
      SD_TRY(report(self, event.kind == MRT_HOST_BYTES ? MRT_MESSAGE_BYTES : MRT_MESSAGE_ENDED,
                    event.slot, event.bytes, err));
    SD_TRY(take_commands(self, err));
  }
}

int mrt_manager_main(int commands, int results) {
  signal(SIGPIPE, SIG_IGN);
  manager self = {.commands = commands, .results = results};
  sd_error err;
  sd_status status = relay(&self, &err);
  if (self.host) self.host->ops->destroy(self.host);
  mrt_inbox_free(&self.inbox);
  if (status == SD_CLOSED) return 0;
  sd_print_error("mrt manager", &err);
  return 1;
}
