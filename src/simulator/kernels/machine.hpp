// What a simulated kernel asks of the simulator. Both sides compile this file.
#pragma once

#include "codegen/common/kernels/types.hpp"

namespace sf::simulated {

enum class Space { shared, coherent, cached, streaming };

enum class Collective {
  barrier,
  shuffle,  // each lane receives the value of its source lane
  gather,   // each lane receives the values of all lanes of the mask, by lane
};

struct Exchange {
  Collective collective;
  u32 mask;
  int source_lane;
  int bytes;
  const void* value;
  void* result;
};

/// Every `line` is that of the kernel's source which made the call.
class Machine {
 public:
  int thread = 0;
  int threads = 0;
  int block = 0;
  int blocks = 0;

  /// These three check the access and say where its bytes are.
  virtual const void* read(Space space, u64 address, int bytes, int line) = 0;
  virtual void* write(Space space, u64 address, const void* value, int bytes, int line) = 0;
  virtual void* update(Space space, u64 address, int bytes, int line) = 0;

  virtual void copy_async(u32 offset, u64 address, int bytes, int line) = 0;
  virtual void commit_copies() = 0;
  virtual void wait_copies(int pending) = 0;
  virtual void fence() = 0;
  virtual bool sync_block(bool flag, int line) = 0;
  virtual void exchange(const Exchange& exchange, int line) = 0;

 protected:
  ~Machine() = default;
};

/// Runs the current thread of a kernel to its end.
using Entry = void (*)(Machine* machine, const void* parameters);

}  // namespace sf::simulated
