// A lock-free doorbell: the worker clears it after answering, and so may wipe out the next ring.
#include <atomic>
#include <thread>

#include "race.h"

namespace {
std::atomic<int> bell, answers;

void serve() {
  for (int i = 0; i < 2; i++) {
    bell.wait(0);
    if (fixed) bell = 0;
    answers++;
    answers.notify_one();
    if (!fixed) bell = 0;
  }
}
} // namespace

int main(int argc, char **) {
  fixed = argc > 1;
  std::jthread worker(serve);
  for (int i = 0; i < 2; i++) {
    compute(2000);
    bell = 1;
    bell.notify_one();
    answers.wait(i);
  }
}
