#include "process/interrupt.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <sys/eventfd.h>

#include "base/scope.h"

static atomic_int first_signal;
static atomic_int forward_to;
static int wake_fd = -1;

static void on_signal(int number, siginfo_t *info, void *context) {
  if (number == SIGPIPE) return;
  int saved_errno = errno;
  pid_t target = forward_to;
  if (target > 0 && info->si_code != SI_KERNEL && info->si_pid != target) kill(target, number);
  int none = 0;
  if (number != SIGUSR1 && number != SIGUSR2 &&
      atomic_compare_exchange_strong(&first_signal, &none, number))
    eventfd_write(wake_fd, 1);
  errno = saved_errno;
}

static void catch_signal(int number) {
  struct sigaction action;
  if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN) return;
  action = (struct sigaction){.sa_sigaction = on_signal, .sa_flags = SA_SIGINFO | SA_RESTART};
  sigaction(number, &action, NULL);
}

void sd_interrupt_catch(void) {
  static const int numbers[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGPIPE};
  if (wake_fd >= 0) return;
  wake_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  for (size_t i = 0; i < SD_COUNT(numbers); i++) catch_signal(numbers[i]);
}

int sd_interrupted(void) { return first_signal; }

int sd_interrupt_fd(void) { return wake_fd; }

void sd_interrupt_forward(pid_t pid) {
  forward_to = pid;
  if (pid <= 0) return;
  sd_interrupt_catch();
  catch_signal(SIGUSR1);
  catch_signal(SIGUSR2);
}
