#include "process/interrupt.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/eventfd.h>
#include <sys/socket.h>

#include "base/deadline.h"
#include "process/signals.h"

static atomic_int first_signal;
static atomic_int forward_to = -1;
static _Atomic int64_t latest_ns;
static int wake_fd = -1;

static bool is_interrupt(int number) {
  return (number == SIGINT || number == SIGTERM || number == SIGHUP || number == SIGQUIT) &&
         !sd_signal_was_ignored(number);
}

static void forward(sd_caught_signal caught) {
  int socket = forward_to;
  if (socket >= 0) send(socket, &caught, sizeof caught, MSG_NOSIGNAL | MSG_DONTWAIT);
}

// A write of ours has failed, or we have passed our own limit on CPU time.
static bool is_own_doing(int number, const siginfo_t *info) {
  return info->si_code > 0 ? number == SIGXCPU : info->si_pid == getpid();
}

static void on_signal(int number, siginfo_t *info, void *context) {
  int saved_errno = errno;
  if (!is_own_doing(number, info))
    forward((sd_caught_signal){number, info->si_code <= 0 ? info->si_pid : 0, sd_now_ns(),
                               info->si_code == SI_QUEUE, info->si_value});
  if (is_interrupt(number)) latest_ns = sd_now_ns();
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

bool sd_interrupted_since(int64_t when_ns) { return first_signal && latest_ns >= when_ns; }

void sd_interrupt_release(void) {
  for (int number = 1; number < NSIG; number++)
    if (is_interrupt(number)) signal(number, SIG_DFL);
}

int sd_interrupt_fd(void) { return wake_fd; }

void sd_interrupt_forward(int socket) {
  forward_to = socket;
  if (socket < 0) return;
  sd_interrupt_catch();
  // Ignored ones too: the job may have given them a handler since.
  for (int number = 1; number < NSIG; number++)
    if (sd_signal_is_forwarded(number)) catch_signal(number);
  if (first_signal) forward((sd_caught_signal){first_signal, getpid(), sd_now_ns()});
}
