// `all_reduce`, on the first 1, 2, 3... of the ranks that it is started with.
#include <bit>
#include <iostream>
#include <thread>

#include "segfold/mpi.hpp"
#include "tests/support/programs.hpp"

namespace {

namespace sf = segfold;

int receives = 0;

void check(bool holds, int line = __builtin_LINE()) {
  if (holds) return;
  std::cerr << __FILE__ << ':' << line << ": this does not hold\n";
  MPI_Abort(MPI_COMM_WORLD, 1);
}

bool fails_with(const std::string& text, const auto& action) {
  try {
    action();
  } catch (const sf::Error& error) {
    return std::string(error.what()).find(text) != std::string::npos;
  }
  return false;
}

int rank_in(MPI_Comm ranks) {
  int rank = 0;
  MPI_Comm_rank(ranks, &rank);
  return rank;
}

bool is_same_everywhere(std::string bytes, MPI_Comm ranks) {
  const std::string own = bytes;
  MPI_Bcast(bytes.data(), int(bytes.size()), MPI_BYTE, 0, ranks);
  return bytes == own;
}

const auto program = sf::jit([](sf::Array<int, 1> keys, sf::Array<float, 1> xs,
                                sf::Scalar<int> bins) {
  return sf::tuple(sf::get<0>(sf::reduce(sf::tuple(keys, 10), sf::test::digits)), sf::argmax(xs),
                   sf::reproducible_sum(xs), sf::reduce_by_index(keys, xs, bins, sf::add));
});

auto accumulator_of(const sf::Device& device, int key, float x, int bins = 10) {
  auto total = program.accumulator({0, 1});
  total.add(device.upload({key}), device.upload({x}), bins);
  return total;
}

/// Rank 0 never adds, unless it is alone. The others bring their own numbers as digits.
void check_order(MPI_Comm ranks, int count, int bins) {
  const int rank = rank_in(ranks);
  const float x = rank == 1 ? -0x1p40F : rank == count - 1 ? 0x1p40F : 0.1F;
  auto total = rank == 0 && count > 1 ? program.accumulator({0, 1})
                                      : accumulator_of(sf::Device::cpu(), rank, x, bins);
  // A message of the caller's is in flight, with the tag that is most likely to clash.
  int note = -1;
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Irecv(&note, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, ranks, &request);
  receives = 0;
  sf::mpi::all_reduce(total, ranks);
  check(bins > 10 || receives <= 2 * int(std::bit_width(unsigned(count - 1))));
  MPI_Send(&rank, 1, MPI_INT, rank, 0, ranks);
  MPI_Wait(&request, MPI_STATUS_IGNORE);
  check(note == rank);

  check(is_same_everywhere(total.save(), ranks));
  const auto [number, largest, sum, by_key] = total.result();
  int digits = 0;
  for (int digit = 1; digit < count; ++digit) digits = 10 * digits + digit;
  check(number.item() == digits);
  check(largest.item() == std::max(count - 2, 0));
  check(count < 3 || sum.item() == float(double(0.1F) * (count - 3)));
  check(by_key.to_vector()[rank] == (rank == 0 && count > 1 ? 0 : x));
}

void check_errors(MPI_Comm ranks, int count) {
  const int rank = rank_in(ranks);
  const auto fails_everywhere = [&](auto total, const std::string& text) {
    const std::string before = total.save();
    check(fails_with(text, [&] { sf::mpi::all_reduce(total, ranks); }));
    check(total.save() == before);
  };
  const sf::Device cpu = sf::Device::cpu();
  for (int odd = 0; odd < count; ++odd) {
    fails_everywhere(accumulator_of(cpu, 0, 1, rank == odd ? 9 : 10), "must stay the same");
    const auto foreign = sf::jit([](sf::Array<int, 1> xs) { return sf::sum(xs); });
    fails_everywhere(
        rank == odd ? foreign.accumulator({0}).handle() : accumulator_of(cpu, 0, 1).handle(),
        "another program");
  }
  if (SEGFOLD_HAS_CUDA) {
    // Its error is pending when the reduction starts.
    const bool is_odd = rank == count - 1;
    auto total =
        is_odd ? accumulator_of(sf::Device::simulator(), 77, 1) : accumulator_of(cpu, 1, 1);
    check(fails_with("on rank " + std::to_string(count - 1) + ": reduce_by_index",
                     [&] { sf::mpi::all_reduce(total, ranks); }));
    sf::mpi::all_reduce(total, ranks);
    check(std::get<2>(total.result()).item() == float(count - 1));
  }
}

/// Has one rank compile the kernels, and the others wait for it without spinning.
void warm_up() {
  if (rank_in(MPI_COMM_WORLD) == 0) {
    for (const int bins : {10, 1 << 20}) {
      auto total = accumulator_of(sf::Device::cpu(), 0, 0, bins);
      total.merge(total);
      total.result();
    }
  }
  MPI_Request request = MPI_REQUEST_NULL;
  MPI_Ibarrier(MPI_COMM_WORLD, &request);
  for (int is_done = 0; is_done == 0; std::this_thread::sleep_for(std::chrono::milliseconds(10)))
    MPI_Test(&request, &is_done, MPI_STATUS_IGNORE);
}

}  // namespace

// MPI's profiling interface lets a program count its calls.
// NOLINTNEXTLINE(readability-identifier-naming)
int MPI_Recv(void* buf, int count, MPI_Datatype datatype, int source, int tag, MPI_Comm comm,
             MPI_Status* status) {
  ++receives;
  return PMPI_Recv(buf, count, datatype, source, tag, comm, status);
}

int main() {
  MPI_Init(nullptr, nullptr);
  warm_up();
  int all = 0;
  MPI_Comm_size(MPI_COMM_WORLD, &all);
  for (int count = 1; count <= all; ++count) {
    MPI_Comm ranks = MPI_COMM_NULL;
    MPI_Comm_split(MPI_COMM_WORLD, rank_in(MPI_COMM_WORLD) < count ? 0 : MPI_UNDEFINED, 0, &ranks);
    if (ranks == MPI_COMM_NULL) continue;
    check_order(ranks, count, 10);
    MPI_Comm_free(&ranks);
  }
  check_order(MPI_COMM_WORLD, all, 1 << 20);  // in several pieces
  check_errors(MPI_COMM_WORLD, all);

  auto nothing = program.accumulator({0, 1});
  sf::mpi::all_reduce(nothing, MPI_COMM_WORLD);
  check(fails_with("nothing has been added", [&] { nothing.result(); }));
  MPI_Finalize();
}
