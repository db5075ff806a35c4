#include "tests/cpu_ragged/fixtures.hpp"

#include <oneapi/tbb/global_control.h>
#include <oneapi/tbb/task_arena.h>
#include <sys/mman.h>
#include <unistd.h>

#include <cstring>

#include "src/cpu/backend.hpp"

namespace segfold::test {

Device cpu_up_to(int vector_bytes) {
  return Device(dynamic::Device{&runtime::cpu::backend_up_to(vector_bytes)});
}

void on_threads(int threads, const std::function<void()>& work) {
  const tbb::global_control limit(tbb::global_control::max_allowed_parallelism, threads);
  tbb::task_arena(threads).execute(work);
}

std::map<std::string, std::vector<int>> distributions(int scale) {
  std::map<std::string, std::vector<int>> all = {
      {"one empty segment", {0}},
      {"one element", {1}},
      {"only empty segments", std::vector<int>(3 * scale)},
      {"around 2", whole_numbers<int>(scale, 0, 4)},
      {"around 16", whole_numbers<int>(scale / 8, 0, 32)},
      {"around 300", whole_numbers<int>(scale / 100 + 3, 0, 600)},
      {"one giant", {2 * scale + 1}},
      {"giants side by side", {scale + 5, 0, scale + 1, scale, 3}},
  };
  for (const double unit : uniform(scale / 4, 0, 1, 2)) {
    all["Zipf"].push_back(static_cast<int>(1 / (unit + 2.0 / scale)));
    all["mostly empty"].push_back(unit < 0.9 ? 0 : static_cast<int>((unit - 0.9) * 800));
  }
  auto& mixed = all["a giant among tiny ones"] = whole_numbers<int>(scale / 2, 0, 3);
  mixed[mixed.size() / 3] = 2 * scale;
  for (const std::int64_t edge : edge_positions(scale / 3)) {
    all["lengths on edges"].push_back(static_cast<int>(edge));
  }
  return all;
}

std::vector<int> offsets_of(const std::vector<int>& lengths, int first) {
  std::vector<int> offsets = {first};
  for (const int length : lengths) offsets.push_back(offsets.back() + length);
  return offsets;
}

std::shared_ptr<void> fenced(const void* data, std::size_t bytes) {
  const auto page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  const std::size_t open = (bytes + page - 1) / page * page;
  const std::size_t all = open + 2 * page;
  void* pages = mmap(nullptr, all, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  REQUIRE(pages != MAP_FAILED);
  std::byte* first = static_cast<std::byte*>(pages) + page;
  REQUIRE(mprotect(first, open, PROT_READ | PROT_WRITE) == 0);
  if (bytes != 0) std::memcpy(first + open - bytes, data, bytes);
  return {first + open - bytes, [=](void*) { munmap(pages, all); }};
}

}  // namespace segfold::test
