// Every thread of a pool runs a task that submits a subtask to the same pool and waits for it, so
// no thread is left to run the subtasks. https://github.com/TileDB-Inc/TileDB/pull/1757
#include <chrono>
#include <condition_variable>
#include <cstring>
#include <functional>
#include <future>
#include <mutex>
#include <queue>
#include <thread>
#include <vector>

class Pool {
public:
  explicit Pool(int size) {
    for (int i = 0; i < size; i++) threads.emplace_back([this] { work(); });
  }
  ~Pool() {
    {
      std::lock_guard<std::mutex> guard(mutex);
      stopping = true;
    }
    changed.notify_all();
    for (auto &thread : threads) thread.join();
  }
  std::future<int> submit(std::function<int()> function) {
    std::lock_guard<std::mutex> guard(mutex);
    tasks.emplace(std::move(function));
    changed.notify_one();
    return tasks.back().get_future();
  }

private:
  void work() {
    for (;;) {
      std::unique_lock<std::mutex> lock(mutex);
      changed.wait(lock, [this] { return stopping || !tasks.empty(); });
      if (tasks.empty()) return;
      auto task = std::move(tasks.front());
      tasks.pop();
      lock.unlock();
      task();
    }
  }
  std::mutex mutex;
  std::condition_variable changed;
  std::queue<std::packaged_task<int()>> tasks;
  std::vector<std::thread> threads;
  bool stopping = false;
};

static int compile_candidate() {
  std::this_thread::sleep_for(std::chrono::seconds(4));
  return 1;
}

__attribute__((noinline)) int tune_operator(Pool &pool, std::shared_future<void> go) {
  go.wait();
  return pool.submit(compile_candidate).get();
}

int main(int argc, char **argv) {
  bool fixed = argc > 1 && std::strcmp(argv[1], "--fixed") == 0;
  Pool outer(2), inner(2);
  std::promise<void> submitted;
  std::shared_future<void> go = submitted.get_future();
  auto tune = [&] { return tune_operator(fixed ? inner : outer, go); };
  auto first = outer.submit(tune), second = outer.submit(tune);
  submitted.set_value();
  return first.get() + second.get() != 2;
}
