#pragma once

#include <array>
#include <cfenv>
#include <cstdint>

#include "src/simulator/lanes.hpp"

namespace segfold::simulator::ptx {

/// Negative for a constant. Bits above the width of a value are unspecified.
using Register = std::int32_t;

/// The registers that every module has.
namespace special {
inline constexpr Register thread = 0, threads = 1, block = 2, blocks = 3, lane = 4;
inline constexpr Register carry = 5, discarded = 6;
inline constexpr Register count = 7;
/// The first constant.
inline constexpr Register zero = ~0;
}  // namespace special

/// Those of one warp.
struct Registers {
  Lanes* own = nullptr;
  const Lanes* constants = nullptr;

  const Lanes& operator[](Register index) const {
    return index >= 0 ? own[index] : constants[~index];
  }
};

/// With the operands of each. Results come first, and an address is a base and an offset.
enum class Kind : std::uint8_t {
  compute,
  load,             // values..., address
  store,            // address, values...
  atomic,           // old value, address, operand, operand
  copy_async,       // shared address, global address, bytes
  commit_copies,    //
  wait_copies,      // pending groups
  copy_local,       // target, source, bytes: passes a parameter
  fence,            //
  collective,       // results..., operands..., mask
  block_barrier,    // result, flag
  cluster_barrier,  // the same
  branch,           //
  indexed_branch,   // index
  call,             // return address
  back,             // return address: a function's `ret`
  exit,             //
  trap,             //
};

enum class Collective : std::uint8_t { barrier, up, down, butterfly, indexed, ballot, all, any };

enum class Space : std::uint8_t { generic, global, shared, local, parameter };

/// How a load reaches global memory. The last two are for data that the launch does not write.
enum class Caching : std::uint8_t { coherent, cached, streaming };

inline constexpr int no_location = -1;

struct Instruction {
  using Compute = void(const Instruction&, const Registers&, Mask);
  /// What an atomic leaves in memory.
  using Update = std::uint64_t(std::uint64_t old, std::uint64_t a, std::uint64_t b, bool is_global);

  Kind kind = Kind::compute;
  std::uint8_t result_count = 0;
  std::uint8_t operand_count = 0;
  std::array<Register, 7> operands{};
  /// It runs in the lanes where this predicate differs from `negated`. `zero` means all.
  Register guard = special::zero;
  bool negated = true;

  bool flushes = false;
  bool saturates = false;
  Collective collective = Collective::barrier;
  Space space = Space::generic;
  Caching caching = Caching::coherent;
  /// An access has `values` elements of `value_bytes` each.
  std::uint8_t values = 1;
  std::uint8_t value_bytes = 0;
  bool is_signed = false;
  /// Of an atomic, which may be a relaxed load or store.
  bool reads = true;
  bool writes = true;
  int rounding = FE_TONEAREST;

  /// An index into the code, or into the jump tables.
  int target = 0;
  int location = no_location;
  Compute* compute = nullptr;
  Update* update = nullptr;
};

}  // namespace segfold::simulator::ptx
