// Accumulators across MPI ranks. The library does not link MPI: a program that includes this does.
#pragma once

#include <mpi.h>

#include <algorithm>
#include <cstdint>
#include <exception>
#include <string>

#include "segfold/error.hpp"

namespace segfold::mpi {
namespace detail {

inline void check(int status) {
  if (status == MPI_SUCCESS) return;
  std::string text(MPI_MAX_ERROR_STRING, '\0');
  int length = 0;
  MPI_Error_string(status, text.data(), &length);
  throw Error("mpi::all_reduce: " + text.substr(0, length));
}

/// The ranks of a communicator, whose own messages these do not meet. A rank that has failed goes
/// on sending and receiving, so that no other waits for it.
class Ranks {
 public:
  explicit Ranks(MPI_Comm given) {
    int is_inter = 0;
    check(MPI_Comm_test_inter(given, &is_inter));
    if (is_inter != 0) throw Error("mpi::all_reduce needs an intracommunicator");
    check(MPI_Comm_rank(given, &own_));
    check(MPI_Comm_size(given, &count_));
    check(MPI_Comm_dup(given, &communicator_));
  }
  Ranks(const Ranks&) = delete;
  Ranks& operator=(const Ranks&) = delete;
  ~Ranks() { MPI_Comm_free(&communicator_); }

  int own() const { return own_; }
  int count() const { return count_; }

  /// Keeps the first error for `raise_any`, and after one does nothing.
  void attempt(const auto& work) {
    try {
      if (!has_failed_) work();
    } catch (const std::exception& error) {
      has_failed_ = true;
      error_ = error.what();
    }
  }

  void send(std::string& bytes, int to) {
    transfer(bytes, [&](void* data, int size) {
      return MPI_Send(data, size, MPI_BYTE, to, 0, communicator_);
    });
  }
  void receive(std::string& bytes, int from) {
    transfer(bytes, [&](void* data, int size) {
      return MPI_Recv(data, size, MPI_BYTE, from, 0, communicator_, MPI_STATUS_IGNORE);
    });
  }
  void broadcast(std::string& bytes, int from) {
    transfer(bytes, [&](void* data, int size) {
      return MPI_Bcast(data, size, MPI_BYTE, from, communicator_);
    });
  }

  /// Throws on every rank the error of the first that has one.
  void raise_any() {
    int first = has_failed_ ? own_ : count_;
    check(MPI_Allreduce(MPI_IN_PLACE, &first, 1, MPI_INT, MPI_MIN, communicator_));
    if (first == count_) return;
    std::string message = error_;
    broadcast(message, first);
    throw Error("mpi::all_reduce: on rank " + std::to_string(first) + ": " + message);
  }

 private:
  /// Counts are `int`s, so bytes go in pieces. A rank that has no room for all has room for one.
  static constexpr std::uint64_t piece_bytes = 1 << 22;

  void transfer(std::string& bytes, const auto& move) {
    std::uint64_t size = bytes.size();
    check(move(&size, sizeof(size)));
    bytes.resize(
        std::max(std::min<std::uint64_t>(bytes.size(), size), std::min(size, piece_bytes)));
    attempt([&] { bytes.resize(size); });
    for (std::uint64_t done = 0; done < size; done += piece_bytes) {
      check(move(bytes.data() + (bytes.size() == size ? done : 0),
                 static_cast<int>(std::min(piece_bytes, size - done))));
    }
    if (bytes.size() != size) bytes.clear();
  }

  MPI_Comm communicator_ = MPI_COMM_NULL;
  int own_ = 0;
  int count_ = 0;
  bool has_failed_ = false;
  std::string error_;
};

}  // namespace detail

/// Leaves on every rank the same bits: the merge of all ranks' accumulators, in rank order. It is
/// collective. If any rank fails, all throw, and every accumulator stays as it was.
template <class Accumulator>
void all_reduce(Accumulator& accumulator, MPI_Comm communicator) {
  detail::Ranks ranks(communicator);
  Accumulator total = accumulator;

  // A binomial tree. No bytes stand for a rank that has failed, and says so itself at the end.
  std::string bytes;
  const int own = ranks.own();
  for (std::int64_t step = 1; (own & step) == 0 && own + step < ranks.count(); step *= 2) {
    ranks.receive(bytes, static_cast<int>(own + step));
    if (bytes.empty()) continue;
    ranks.attempt([&] {
      Accumulator later = total;
      later.load(bytes);
      total.merge(later);
    });
  }
  bytes.clear();
  ranks.attempt([&] { bytes = total.save(); });
  if (own > 0) ranks.send(bytes, own & (own - 1));

  ranks.broadcast(bytes, 0);
  if (own > 0 && !bytes.empty()) ranks.attempt([&] { total.load(bytes); });
  ranks.raise_any();
  accumulator = std::move(total);
}

}  // namespace segfold::mpi
