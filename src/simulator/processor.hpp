// Runs a grid: its blocks one after another, and a block's threads as fibers that give way only
// where they must wait for each other. Both orders are drawn from a seeded generator.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include "src/simulator/fibers.hpp"
#include "src/simulator/global_memory.hpp"
#include "src/simulator/host_kernel.hpp"
#include "src/simulator/shared_memory.hpp"
#include "src/simulator/traffic.hpp"

namespace segfold::simulator {

struct Grid {
  const HostKernel* kernel = nullptr;
  int device = 0;
  int blocks = 0;
  int threads = 0;
  int shared_bytes = 0;
  std::vector<std::uint64_t> parameters;
};

class Processor final : private sf::simulated::Machine {
 public:
  explicit Processor(GlobalMemory& memory) : global_(memory) {}

  /// Throws an `Error` that names the block, thread and line where the kernel broke a rule.
  void run(const Grid& grid);

  std::mt19937_64 schedule;
  std::optional<TrafficCounter> traffic;

 private:
  using Space = sf::simulated::Space;
  using Exchange = sf::simulated::Exchange;

  struct Copy {
    std::uint32_t offset;
    int bytes;
    int group;
    std::array<std::uint8_t, 16> value;
  };

  struct Thread {
    bool finished = false;
    int line = 0;
    const Exchange* exchange = nullptr;  // that it waits in
    std::vector<Copy> copies;
    int committed_groups = 0;
    std::uint64_t polled_address = 0;
    int polls = 0;
  };

  const void* read(Space space, sf::u64 address, int bytes, int line) override;
  void* write(Space space, sf::u64 address, const void* value, int bytes, int line) override;
  void* update(Space space, sf::u64 address, int bytes, int line) override;
  void copy_async(sf::u32 offset, sf::u64 address, int bytes, int line) override;
  void commit_copies() override { ++current().committed_groups; }
  void wait_copies(int pending) override;
  void fence() override { ordering_.fence(thread); }
  bool sync_block(bool flag, int line) override;
  void exchange(const Exchange& exchange, int line) override;

  Thread& current() { return threads_[thread]; }
  void note_access(Space space, bool writes, std::uint64_t address, int bytes, int line);
  void note_poll(std::uint64_t address);
  void run_block();
  static void thread_main(void* processor);
  void run_thread();
  void give_way();
  void wake_block();
  void wake_lanes(int warp, std::uint32_t mask);
  void complete(const Exchange& last, int warp);
  void explain_deadlock();

  GlobalMemory& global_;
  Ordering ordering_;
  SharedMemory shared_{ordering_};
  Fibers fibers_;

  const Grid* grid_ = nullptr;
  std::string violation_;
  std::array<Thread, max_block_threads> threads_;
  /// A stack, so that a warp runs on while its fibers are in the cache.
  std::array<int, max_block_threads> ready_{};
  int ready_count_ = 0;
  int finished_ = 0;
  std::array<std::uint32_t, max_block_threads / warp_size> waiting_lanes_{};

  int at_barrier_ = 0;
  int barrier_line_ = 0;
  bool barrier_flag_ = false;
  bool barrier_result_ = false;
};

}  // namespace segfold::simulator
