// Only whole, aligned registers can bypass the cache, and rows seldom consist of those. So a large
// output is written to a buffer first, piece by piece, and sent on from there.
#pragma once

#include "codegen/cpu/kernels/memory.hpp"
#include "codegen/cpu/kernels/schedule.hpp"

namespace sf {

class Outbox {
 public:
  SF_INLINE void reset() { begin_ = end_ = 0; }

  /// Where to write the piece that belongs at `address`.
  SF_INLINE u64 open(u64 address) {
    if (SF_RARELY(address != end_)) {
      drain();
      begin_ = end_ = address;
    }
    return u64(buffer_) + address % vector_bytes;
  }

  /// Sends a piece of this size. What does not fill a register waits for the next piece.
  SF_INLINE void send(u64 bytes, WritePolicy policy) {
    u64 address = end_ / vector_bytes * vector_bytes;
    end_ += bytes;
    const u64 stop = end_ / vector_bytes * vector_bytes;
    if (address == stop) return;
    const Words* next = buffer_;
    if (SF_RARELY(begin_ != address)) {
      address += vector_bytes;
      write_part(address - begin_);
      ++next;
    }
    SF_ROLLED for (; address < stop; address += vector_bytes) write(address, *next++, policy);
    buffer_[0] = *next;
    begin_ = stop;
  }

  /// Writes what is still waiting.
  SF_INLINE void drain() {
    if (begin_ != end_) write_part(end_ - begin_);
  }

 private:
  SF_INLINE void write_part(int bytes) const {
    write_first(begin_, read<Words>(u64(buffer_) + begin_ % vector_bytes), bytes);
  }

  // The addresses of the bytes that wait in the first register.
  u64 begin_;
  u64 end_;
  Words buffer_[outbox_bytes / vector_bytes - 1];
};

}  // namespace sf
