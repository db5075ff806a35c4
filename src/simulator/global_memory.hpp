// A card's memory, with the state of every byte.
//
// Device addresses are not host addresses, so host code that follows one crashes as it would with
// a GPU, and allocations are so far apart that no stray access lands in another.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <deque>
#include <memory>

#include "src/simulator/races.hpp"

namespace segfold::simulator {

class GlobalMemory {
 public:
  /// `host` is given for mapped memory, which counts as written.
  std::uint64_t allocate(std::size_t bytes, int device, void* host = nullptr);
  /// Returns the size that it was allocated with.
  std::size_t release(std::uint64_t address);
  /// Makes an allocation unwritten, and only its first `bytes` usable.
  void renew(std::uint64_t address, std::size_t bytes);
  void forbid(std::uint64_t address, std::size_t bytes);

  // Copies and fills. Unwritten bytes reach the host as a poison pattern.
  void check_range(std::uint64_t address, std::size_t bytes) { find(address, bytes, "a copy"); }
  void copy_in(std::uint64_t address, const void* host, std::size_t bytes);
  void copy_out(void* host, std::uint64_t address, std::size_t bytes);

  // Accesses by a thread of a kernel. They throw if it breaks a rule.
  void start_launch(int device, const Ordering& ordering);
  const void* read(std::uint64_t address, int bytes, int thread, bool read_only);
  void* write(std::uint64_t address, const void* value, int bytes, int thread);
  void* update(std::uint64_t address, int bytes, int thread);

 private:
  struct Free {
    void operator()(void* memory) const { std::free(memory); }
  };
  /// From calloc, so that untouched pages cost nothing.
  template <class T>
  using Zeroed = std::unique_ptr<T[], Free>;

  struct Allocation {
    int device = -1;  // or free
    std::size_t capacity = 0;
    std::size_t size = 0;
    std::uint8_t* data = nullptr;
    Zeroed<std::uint8_t> owned;
    Zeroed<std::uint8_t> states;
    Shadow shadow;
  };

  /// Bytes within an allocation.
  struct Range {
    Allocation& allocation;
    std::size_t offset;

    std::uint8_t* data() const { return allocation.data + offset; }
    std::uint8_t* states() const { return allocation.states.get() + offset; }
    std::span<History> histories(int bytes) const {
      return allocation.shadow.histories(offset, bytes);
    }
  };

  template <class T>
  static Zeroed<T> zeroed(std::size_t count);
  Range find(std::uint64_t address, std::size_t bytes, const char* access);
  Range check_access(std::uint64_t address, int bytes, const char* access, bool reads);

  std::deque<Allocation> allocations_;
  std::deque<std::size_t> free_indices_;
  int device_ = 0;
  const Ordering* ordering_ = nullptr;
};

}  // namespace segfold::simulator
