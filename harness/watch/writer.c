#include "watch/writer.h"

#include <errno.h>
#include <limits.h>
#include <poll.h>
#include <sys/stat.h>

#include "base/memory.h"

enum { QUEUE_SIZE = 256 << 10 };

struct sd_writer {
  int fd;
  sd_wakeup progress;
  pthread_t thread;
  pthread_mutex_t lock;
  pthread_cond_t changed;
  sd_buffer queue;
  sd_writer_state state;
  bool is_file, within_line, closing;
};

// A pipe takes up to PIPE_BUF bytes in one piece, so lines stay whole beside other writers'. Small
// pieces also show a slow reader's progress.
static size_t piece_size(const sd_writer *writer, const uint8_t *data, size_t size) {
  if (writer->is_file || size <= PIPE_BUF) return size;
  const uint8_t *line_end = memrchr(data, '\n', PIPE_BUF);
  return line_end ? (size_t)(line_end + 1 - data) : PIPE_BUF;
}

// Returns how much was written, or minus the errno.
static ssize_t write_some(const sd_writer *writer, const uint8_t *data, size_t size) {
  int fd = writer->fd;
  for (;;) {
    ssize_t written = write(fd, data, piece_size(writer, data, size));
    if (written >= 0) return written;
    if (errno == EAGAIN) poll(&(struct pollfd){fd, POLLOUT}, 1, -1);
    else if (errno != EINTR) return -errno;
  }
}

// After a failure the next batch is tried all the same: a full disk may have room again.
static void write_batch(sd_writer *writer, const sd_buffer *batch) {
  for (size_t done = 0; done < batch->size;) {
    pthread_mutex_unlock(&writer->lock);
    ssize_t written = write_some(writer, batch->data + done, batch->size - done);
    pthread_mutex_lock(&writer->lock);
    sd_writer_state before = writer->state;
    size_t step = written < 0 ? batch->size - done : (size_t)written;
    done += step;
    writer->state.unsent -= step;
    writer->state.is_full = writer->state.unsent >= QUEUE_SIZE;
    if (written < 0) writer->state.lost += step;
    if (written < 0 && !before.error) writer->state.error = (int)-written;
    if (writer->state.is_full != before.is_full || writer->state.error != before.error)
      sd_wakeup_give(writer->progress);
  }
}

static void *write_all(void *argument) {
  sd_writer *writer = argument;
  SD_AUTO_BUFFER batch = {0};
  pthread_mutex_lock(&writer->lock);
  while (!writer->closing) {
    if (writer->queue.size == 0) {
      pthread_cond_broadcast(&writer->changed);
      pthread_cond_wait(&writer->changed, &writer->lock);
      continue;
    }
    sd_buffer emptied = batch;
    batch = writer->queue;
    writer->queue = emptied;
    sd_buffer_clear(&writer->queue);
    write_batch(writer, &batch);
  }
  pthread_mutex_unlock(&writer->lock);
  return NULL;
}

sd_status sd_writer_start(int fd, sd_wakeup progress, sd_writer **out, sd_error *err) {
  *out = NULL;
  SD_AUTO_FREE sd_writer *writer = sd_alloc(1, sizeof *writer);
  *writer = (sd_writer){fd, progress, .lock = PTHREAD_MUTEX_INITIALIZER};
  struct stat status;
  writer->is_file = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
  pthread_condattr_t monotonic;
  pthread_condattr_init(&monotonic);
  pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
  pthread_cond_init(&writer->changed, &monotonic);
  SD_TRY(sd_thread_start(write_all, writer, &writer->thread, err));
  *out = SD_MOVE(writer);
  return SD_OK;
}

static void append(sd_writer *writer, sd_bytes bytes) {
  sd_buffer_append(&writer->queue, bytes.data, bytes.size);
  *(writer->queue.failed ? &writer->state.lost : &writer->state.unsent) += bytes.size;
  if (writer->queue.failed && !writer->state.error) writer->state.error = ENOMEM;
  writer->queue.failed = false;
  writer->state.is_full = writer->state.unsent >= QUEUE_SIZE;
  writer->within_line = bytes.data[bytes.size - 1] != '\n';
  pthread_cond_broadcast(&writer->changed);
}

void sd_writer_put(sd_writer *writer, sd_bytes bytes) {
  if (bytes.size == 0) return;
  pthread_mutex_lock(&writer->lock);
  append(writer, bytes);
  pthread_mutex_unlock(&writer->lock);
}

void sd_writer_put_lines(sd_writer *writer, const char *lines) {
  if (!*lines) return;
  pthread_mutex_lock(&writer->lock);
  if (writer->within_line) append(writer, sd_bytes_of("\n"));
  append(writer, sd_bytes_of(lines));
  pthread_mutex_unlock(&writer->lock);
}

sd_writer_state sd_writer_state_of(sd_writer *writer) {
  pthread_mutex_lock(&writer->lock);
  sd_writer_state state = writer->state;
  pthread_mutex_unlock(&writer->lock);
  return state;
}

bool sd_writer_flush(sd_writer *writer, sd_deadline deadline) {
  struct timespec end = sd_timespec(deadline.ns);
  pthread_mutex_lock(&writer->lock);
  while (writer->state.unsent && pthread_cond_timedwait(&writer->changed, &writer->lock, &end) == 0)
    continue;
  bool done = writer->state.unsent == 0;
  pthread_mutex_unlock(&writer->lock);
  return done;
}

void sd_writer_free(sd_writer *writer) {
  if (!writer) return;
  pthread_mutex_lock(&writer->lock);
  writer->closing = true;
  pthread_cond_broadcast(&writer->changed);
  pthread_mutex_unlock(&writer->lock);
  sd_thread_join(writer->thread, SD_NO_DEADLINE);
  pthread_cond_destroy(&writer->changed);
  sd_buffer_free(&writer->queue);
  free(writer);
}
