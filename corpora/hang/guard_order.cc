/* Two C++ threads take two std::mutex objects in opposite orders. */
#include "cases.h"

#include <mutex>
#include <thread>

namespace tuner {
static std::mutex records, models;
static pthread_barrier_t step;

STEP void Transfer(std::mutex &from, std::mutex &to) {
  std::lock_guard<std::mutex> first(from);
  pthread_barrier_wait(&step);
  std::lock_guard<std::mutex> second(to);
}
} // namespace tuner

int main() {
  pthread_barrier_init(&tuner::step, nullptr, 2);
  std::thread other([] { tuner::Transfer(tuner::models, tuner::records); });
  tuner::Transfer(tuner::records, tuner::models);
  other.join();
}
