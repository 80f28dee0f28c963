// The cache is locked while a build's result is awaited. The build looks in the cache too, and has
// usually done so long before.
#include <future>
#include <mutex>
#include <shared_mutex>

#include "race.h"

namespace {
std::shared_timed_mutex cache;
std::timed_mutex device;

int build(std::promise<void> started) {
  started.set_value();
  std::unique_lock use(device, std::chrono::seconds(5));
  std::shared_lock look(cache, std::try_to_lock);
  if (!look) look.lock();
  return 1;
}
} // namespace

int main(int argc, char **) {
  fixed = argc > 1;
  std::promise<void> started;
  std::future<void> has_started = started.get_future();
  std::future<int> result = std::async(std::launch::async, build, std::move(started));
  has_started.wait();
  compute(2000);
  if (fixed) result.wait();
  std::unique_lock store(cache);
  return result.get() - 1;
}
