#include "process/interrupt.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "base/deadline.h"
#include "process/signals.h"

static atomic_int first_signal;
static atomic_int forward_to = -1;
static int wake_fd = -1;

static bool is_interrupt(int number) {
  return (number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT) &&
         !sd_signal_was_ignored(number);
}

static void forward(int number, pid_t sender) {
  sd_caught_signal caught = {number, sender, sd_now_ns()};
  int socket = forward_to;
  if (socket >= 0) send(socket, &caught, sizeof caught, MSG_NOSIGNAL | MSG_DONTWAIT);
}

static void on_signal(int number, siginfo_t *info, void *context) {
  int saved_errno = errno;
  if (sd_signal_is_forwarded(number)) forward(number, info->si_code <= 0 ? info->si_pid : 0);
  int none = 0;
  if (is_interrupt(number) && atomic_compare_exchange_strong(&first_signal, &none, number))
    eventfd_write(wake_fd, 1);
  errno = saved_errno;
}

static void catch_signal(int number) {
  struct sigaction action = {.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
  sigfillset(&action.sa_mask); // nested handlers would pass signals on in reverse
  sigaction(number, &action, NULL);
}

void sd_interrupt_catch(void) {
  if (wake_fd >= 0) return;
  wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  for (int number = 1; number < NSIG; number++)
    if (is_interrupt(number) || number == SIGPIPE || number == SIGXFSZ) catch_signal(number);
}

int sd_interrupted(void) { return first_signal; }

int sd_interrupt_fd(void) { return wake_fd; }

void sd_interrupt_forward(int socket) {
  forward_to = socket;
  if (socket < 0) return;
  sd_interrupt_catch();
  // Ignored ones too: the job may have given them a handler since.
  for (int number = 1; number < NSIG; number++)
    if (sd_signal_is_forwarded(number)) catch_signal(number);
  if (first_signal) forward(first_signal, getpid());
}
