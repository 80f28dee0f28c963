// Leaks of C++ objects.
#include "trials.h"

#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <thread>
#include <vector>

struct alignas(128) Tile {
  char bytes[256];
};
struct Node {
  std::shared_ptr<Node> other;
  std::vector<double> costs = std::vector<double>(100);
};

NOINLINE void new_array() {
  auto *costs = static_cast<double *>(used(new double[100]));
  if (cured) delete[] costs;
}

NOINLINE void new_aligned() {
  auto *tile = static_cast<Tile *>(used(new (std::nothrow) Tile));
  if (cured) delete tile;
}

NOINLINE void push_record() {
  static std::vector<Tile> records;
  if (cured && records.size() == 10) records.clear();
  records.emplace_back();
}

NOINLINE void memoize() {
  static std::map<std::string, std::vector<int>> cache;
  cache["the signature of workload " + std::to_string(cured ? trial % 6 : trial)].resize(50);
}

NOINLINE void make_cycle() {
  auto first = std::make_shared<Node>(), second = std::make_shared<Node>();
  first->other = second;
  if (!cured) second->other = first;
}

NOINLINE void fail_half_way() {
  std::unique_ptr<Tile> owner(new Tile);
  if (!cured) used(owner.release());
  throw std::runtime_error("the candidate is invalid");
}
void thrown() {
  try {
    fail_half_way();
  } catch (const std::runtime_error &) {
  }
}

NOINLINE void keep_thread() {
  static auto *threads = new std::vector<std::thread>(1000);
  std::thread &thread = (*threads)[trial] = std::thread([] {});
  if (cured) thread.join();
}

int main(int argc, char **argv) {
  static const named_case cases[] = {{"new-array", new_array},   {"new-aligned", new_aligned},
                                     {"vector", push_record},    {"map", memoize},
                                     {"cycle", make_cycle},      {"thrown", thrown},
                                     {"std-thread", keep_thread}};
  return run_case(cases, COUNT(cases), argc, argv);
}
