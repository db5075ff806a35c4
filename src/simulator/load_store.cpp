#include "src/simulator/load_store.hpp"

#include <algorithm>
#include <cstring>

#include "ir/fail.hpp"

namespace segfold::simulator {
namespace {

using ptx::Caching;
using ptx::Instruction;
using ptx::Kind;
using ptx::Registers;
using ptx::Space;
using ptx::start_of;
using ptx::Window;
using ptx::window_of;

/// What local memory starts as.
constexpr std::uint8_t poison = 0xcd;

/// `first` is the index of the address among the operands.
Request request_of(const Instruction& instruction, const Registers& registers, Mask lanes,
                   int first, Space space) {
  const Lanes& base = registers[instruction.operands[first]];
  const std::uint64_t offset = registers[instruction.operands[first + 1]][0];
  const bool is_wide = space == Space::generic || space == Space::global;
  const std::uint64_t kept = is_wide ? ~std::uint64_t{0} : ~std::uint32_t{0};
  Request request;
  for (int lane = 0; lane < warp_size; ++lane)
    request.addresses[lane] = (base[lane] + offset) & kept;
  request.lanes = lanes;
  request.bytes = instruction.values * instruction.value_bytes;
  return request;
}

/// Where an access goes. One that strays from the space that it names is out of bounds there.
Window target_of(Space space, std::uint64_t address) {
  const Window window = window_of(address);
  switch (space) {
    case Space::generic: return window;
    case Space::global: return window == Window::data ? window : Window::none;
    case Space::shared: return Window::shared;
    case Space::local: return Window::local;
    case Space::parameter: return window == Window::local ? window : Window::parameters;
  }
  return Window::none;
}

std::uint32_t shared_offset(std::uint64_t address) {
  return static_cast<std::uint32_t>(address - start_of(Window::shared));
}

std::size_t checked_offset(std::uint64_t address, int bytes, int alignment, Window window,
                           std::size_t size, const char* name) {
  const std::size_t offset = address - start_of(window);
  if (offset > size || offset + bytes > size || (offset & (alignment - 1)) != 0) {
    fail("an access out of bounds or misaligned: {} bytes at offset {} of {} bytes of {}", bytes,
         static_cast<std::int64_t>(offset), size, name);
  }
  return offset;
}

/// Calls `visit` with an unsigned integer of this size, so that copies have a constant length.
template <class Visit>
void with_word(int bytes, Visit visit) {
  if (bytes == 4) return visit(std::uint32_t{});
  if (bytes == 8) return visit(std::uint64_t{});
  bytes == 2 ? visit(std::uint16_t{}) : visit(std::uint8_t{});
}

}  // namespace

template <class Visit>
void LoadStoreUnit::in_drawn_order(Mask lanes, Visit visit) {
  const auto scramble = static_cast<int>(machine_.schedule() % warp_size);
  for (int turn = 0; turn < warp_size; ++turn) {
    if (has_lane(lanes, turn ^ scramble)) visit(turn ^ scramble);
  }
}

void LoadStoreUnit::start_block() {
  local_.assign(static_cast<std::size_t>(machine_.grid->image->module.local_bytes) * warp_size,
                poison);
  for (std::vector<Copy>& copies : copies_) copies.clear();
  committed_groups_ = {};
  recent_ = {};
  polls_ = 0;
  has_signalled_ = false;
}

void LoadStoreUnit::execute(const Instruction& instruction, const Registers& registers,
                            Mask lanes) {
  const auto constant = [&](int operand) { return registers[instruction.operands[operand]][0]; };
  switch (instruction.kind) {
    case Kind::load: return load(instruction, registers, lanes);
    case Kind::store: return store(instruction, registers, lanes);
    case Kind::atomic: return atomic(instruction, registers, lanes);
    case Kind::copy_async: return copy_async(instruction, registers, lanes);
    case Kind::commit_copies: return for_lanes(lanes, [&](int lane) { ++committed_groups_[lane]; });
    case Kind::wait_copies:
      return for_lanes(lanes, [&](int lane) { wait_for_copies(constant(0), lane); });
    case Kind::copy_local:
      return for_lanes(lanes, [&](int lane) {
        std::memcpy(local(constant(0), 1, lane), local(constant(1), 1, lane), constant(2));
      });
    default: return for_lanes(lanes, [&](int lane) { machine_.ordering.fence(enter(lane)); });
  }
}

std::uint8_t* LoadStoreUnit::local(std::uint64_t address, int bytes, int lane) {
  const std::size_t size = local_.size() / warp_size;
  return &local_[lane * size +
                 checked_offset(address, bytes, bytes, Window::local, size, "local memory")];
}

const void* LoadStoreUnit::read(const Instruction& instruction, std::uint64_t address, int bytes,
                                int lane) {
  const int thread = enter(lane);
  const auto within = [&](const std::vector<std::uint8_t>& data, Window window, const char* name) {
    return &data[checked_offset(address, bytes, bytes, window, data.size(), name)];
  };
  switch (const Window window = target_of(instruction.space, address)) {
    case Window::shared: return shared_.read(shared_offset(address), bytes, thread);
    case Window::local: return local(address, bytes, lane);
    case Window::parameters: return within(machine_.grid->parameters, window, "parameters");
    case Window::data: return within(machine_.grid->image->module.data, window, "constants");
    default:
      return machine_.global.read(address, bytes, thread, instruction.caching != Caching::coherent);
  }
}

void LoadStoreUnit::load(const Instruction& instruction, const Registers& registers, Mask lanes) {
  const Request request =
      request_of(instruction, registers, lanes, instruction.values, instruction.space);
  with_word(instruction.value_bytes, [&]<class Word>(Word word) {
    in_drawn_order(lanes, [&](int lane) {
      const auto* bytes =
          static_cast<const char*>(read(instruction, request.addresses[lane], request.bytes, lane));
      for (int i = 0; i < instruction.values; ++i) {
        std::memcpy(&word, bytes + i * sizeof(Word), sizeof(Word));
        registers.own[instruction.operands[i]][lane] =
            instruction.is_signed ? std::uint64_t(std::make_signed_t<Word>(word)) : word;
      }
    });
  });
  note(request, instruction.caching, false);
}

void LoadStoreUnit::store(const Instruction& instruction, const Registers& registers, Mask lanes) {
  const Request request = request_of(instruction, registers, lanes, 0, instruction.space);
  with_word(instruction.value_bytes, [&]<class Word>(Word) {
    in_drawn_order(lanes, [&](int lane) {
      std::array<Word, 4> words{};
      for (int i = 0; i < instruction.values; ++i) {
        words[i] = static_cast<Word>(registers[instruction.operands[2 + i]][lane]);
      }
      const std::uint64_t address = request.addresses[lane];
      const int thread = enter(lane);
      const Window window = target_of(instruction.space, address);
      void* target = window == Window::local ? local(address, request.bytes, lane)
                     : window == Window::shared
                         ? shared_.write(shared_offset(address), &words, request.bytes, thread)
                         : machine_.global.write(address, &words, request.bytes, thread);
      std::memcpy(target, &words, request.bytes);
    });
  });
  note(request, Caching::coherent, true);
}

void LoadStoreUnit::atomic(const Instruction& instruction, const Registers& registers, Mask lanes) {
  const Request request = request_of(instruction, registers, lanes, 1, instruction.space);
  bool changes_memory = false;
  in_drawn_order(lanes, [&](int lane) {
    const std::uint64_t address = request.addresses[lane];
    const int thread = enter(lane);
    const bool is_global = target_of(instruction.space, address) != Window::shared;
    if (is_global && instruction.reads) machine_.ordering.observe(thread, address);
    if (is_global && instruction.writes) machine_.ordering.publish(thread, address);
    void* target = is_global ? machine_.global.update(address, request.bytes, thread)
                             : shared_.update(shared_offset(address), request.bytes, thread);
    std::uint64_t old = 0;
    std::memcpy(&old, target, request.bytes);
    const std::uint64_t value =
        instruction.update(old, registers[instruction.operands[3]][lane],
                           registers[instruction.operands[4]][lane], is_global);
    const bool changes = std::memcmp(target, &value, request.bytes) != 0;
    changes_memory |= changes;
    has_signalled_ |= changes && is_global;
    std::memcpy(target, &value, request.bytes);
    registers.own[instruction.operands[0]][lane] = old;
  });
  if (instruction.writes) count(request, Caching::coherent, true);  // polls vary with the schedule
  watch(request, Caching::coherent, changes_memory);
}

void LoadStoreUnit::copy_async(const Instruction& instruction, const Registers& registers,
                               Mask lanes) {
  Request target = request_of(instruction, registers, lanes, 0, Space::shared);
  Request source = request_of(instruction, registers, lanes, 2, Space::global);
  const int bytes = static_cast<int>(registers[instruction.operands[4]][0]);
  target.bytes = source.bytes = bytes;
  for_lanes(lanes, [&](int lane) {
    const int thread = enter(lane);
    Copy copy{shared_offset(target.addresses[lane]), bytes, committed_groups_[lane], {}};
    std::memcpy(&copy.value, machine_.global.read(source.addresses[lane], bytes, thread, true),
                bytes);
    shared_.write(copy.offset, nullptr, bytes, thread);
    copies_[lane].push_back(copy);
  });
  note(source, instruction.caching, false);
  note(target, Caching::coherent, true);
}

void LoadStoreUnit::wait_for_copies(int pending_groups, int lane) {
  std::erase_if(copies_[lane], [&](const Copy& copy) {
    if (copy.group >= committed_groups_[lane] - pending_groups) return false;
    shared_.land_copy(copy.offset, &copy.value, copy.bytes, enter(lane));
    return true;
  });
}

void LoadStoreUnit::note(const Request& request, Caching caching, bool writes) {
  const Window window = window_of(request.addresses[std::countr_zero(request.lanes)]);
  if (window != Window::none && window != Window::shared) return;
  count(request, caching, writes);
  watch(request, caching, writes);
}

void LoadStoreUnit::count(const Request& request, Caching caching, bool writes) {
  if (std::optional<TrafficCounter>& traffic = machine_.traffic) {
    if (window_of(request.addresses[std::countr_zero(request.lanes)]) == Window::shared) {
      traffic->add_shared(request);
    } else if (caching == Caching::cached) {
      traffic->add_cached(request, slot_of(first_thread_));
    } else {
      traffic->add_global(request, writes);
    }
  }
}

void LoadStoreUnit::watch(const Request& request, Caching caching, bool changes_memory) {
  std::uint64_t digest = machine_.instruction;
  for_lanes(request.lanes, [&](int lane) { digest = 31 * digest + request.addresses[lane]; });
  if (changes_memory || std::ranges::find(recent_, digest) == recent_.end()) {
    recent_[next_recent_++ % recent_.size()] = digest;
    stop_polling();
  } else if (caching == Caching::coherent) {  // nobody waits for read-only memory to change
    ++polls_;
    ++machine_.idle_polls;
  }
}

}  // namespace segfold::simulator
