// The instructions of one warp that touch memory.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

#include "src/simulator/machine.hpp"
#include "src/simulator/shared_memory.hpp"

namespace segfold::simulator {

class LoadStoreUnit {
 public:
  LoadStoreUnit(Machine& machine, SharedMemory& shared, int first_thread)
      : machine_(machine), shared_(shared), first_thread_(first_thread) {}

  void start_block();
  void execute(const ptx::Instruction& instruction, const ptx::Registers& registers, Mask lanes);

  /// Accesses in a row that repeated a recent one and changed nothing.
  int polls() const { return polls_; }
  void stop_polling() { polls_ = machine_.idle_polls = 0; }
  /// Whether it has changed a global word by an atomic, as taking a ticket does.
  bool has_signalled() const { return has_signalled_; }

 private:
  struct Copy {
    std::uint32_t offset;
    int bytes;
    int group;
    std::array<std::uint8_t, Shadow::widest_access> value;
  };

  /// Makes `lane` the one to blame, and returns its thread.
  int enter(int lane) { return machine_.thread = first_thread_ + lane; }
  template <class Visit>
  void in_drawn_order(Mask lanes, Visit visit);
  std::uint8_t* local(std::uint64_t address, int bytes, int lane);
  const void* read(const ptx::Instruction& instruction, std::uint64_t address, int bytes, int lane);

  void load(const ptx::Instruction& instruction, const ptx::Registers& registers, Mask lanes);
  void store(const ptx::Instruction& instruction, const ptx::Registers& registers, Mask lanes);
  void atomic(const ptx::Instruction& instruction, const ptx::Registers& registers, Mask lanes);
  void copy_async(const ptx::Instruction& instruction, const ptx::Registers& registers, Mask lanes);
  void wait_for_copies(int pending_groups, int lane);

  /// For a request to global or shared memory: counts its traffic, and watches for a spin.
  void note(const Request& request, ptx::Caching caching, bool writes);
  void count(const Request& request, ptx::Caching caching, bool writes);
  void watch(const Request& request, ptx::Caching caching, bool changes_memory);

  Machine& machine_;
  SharedMemory& shared_;
  const int first_thread_;

  std::vector<std::uint8_t> local_;
  std::array<std::vector<Copy>, warp_size> copies_;
  std::array<int, warp_size> committed_groups_{};

  /// Digests of the latest distinct requests. A spin may poll several words in turn.
  std::array<std::uint64_t, 8> recent_{};
  std::size_t next_recent_ = 0;
  int polls_ = 0;
  bool has_signalled_ = false;
};

}  // namespace segfold::simulator
