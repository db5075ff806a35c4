#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include <cstring>
#include <vector>

#include "src/cpu/backend.hpp"
#include "tests/support/catch.hpp"
#include "tests/support/data.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/reference.hpp"

namespace sf = segfold;

namespace segfold::test {

/// This processor, running the code of one whose registers have at most that many bytes.
inline Device cpu_up_to(int vector_bytes) {
  return Device(dynamic::Device{&runtime::cpu::backend_up_to(vector_bytes)});
}

/// A copy of some values that touches an inaccessible page, at its end or at its start.
template <class T>
class Fenced {
 public:
  Fenced(const std::vector<T>& values, bool at_end) {
    const std::size_t page = sysconf(_SC_PAGESIZE);
    const std::size_t bytes = values.size() * sizeof(T);
    const std::size_t usable = (bytes / page + 1) * page;
    mapped_bytes_ = usable + 2 * page;
    mapped_ = static_cast<char*>(
        mmap(nullptr, mapped_bytes_, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    REQUIRE(mprotect(mapped_ + page, usable, PROT_READ | PROT_WRITE) == 0);
    data_ = reinterpret_cast<T*>(mapped_ + page + (at_end ? usable - bytes : 0));
    std::ranges::copy(values, data_);
  }
  Fenced(const Fenced&) = delete;
  Fenced& operator=(const Fenced&) = delete;
  ~Fenced() { munmap(mapped_, mapped_bytes_); }

  T* data() const { return data_; }

 private:
  char* mapped_;
  std::size_t mapped_bytes_;
  T* data_;
};

/// A polynomial hash, which changes if any two operands are swapped.
inline auto hash_in_order(const auto& values, const auto&... axes) {
  const auto append = monoid(tuple(0U, 1U), [](auto a, auto b) {
    return tuple(get<0>(a) * get<1>(b) + get<0>(b), get<1>(a) * get<1>(b));
  });
  const auto terms = cast<std::uint32_t>(values);
  return get<0>(reduce(tuple(terms, terms * 0U + 31U), axes..., append));
}

}  // namespace segfold::test
