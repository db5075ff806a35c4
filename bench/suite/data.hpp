// Puts the inputs of cases on a device, making each block of random data once.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "bench/suite/case.hpp"
#include "segfold/dynamic/program.hpp"

namespace segfold::bench {

/// Host memory, and its copy on the device. On the CPU they are the same memory.
struct Block {
  Block(const dynamic::Device& device, std::int64_t size, const Source& source = {},
        std::int64_t count = 0);

  std::string key;
  std::int64_t bytes = 0;
  std::shared_ptr<std::byte> host;
  dynamic::Buffer on_device;
};

/// An operand and where it lies.
struct Placed {
  Placed(const Operand& operand, std::shared_ptr<const Block> home, std::int64_t first_byte);

  std::shared_ptr<const Block> block;
  std::byte* host = nullptr;
  dynamic::View view;
};

/// The arguments of one case.
struct Inputs {
  std::optional<Placed> offsets;
  std::optional<dynamic::Segments> segments;
  std::vector<Placed> arrays;
  std::optional<std::int64_t> count;

  /// They refer to this object.
  std::vector<dynamic::Argument> arguments() const;
};

/// One call through the run-time interface. It refers to the inputs and the outputs.
std::function<void()> runtime_call(const dynamic::Program& program, const Inputs& inputs,
                                   std::span<const Placed> outputs);

class Data {
 public:
  /// Without `values`, only offsets are written: enough to plan and compile, but not to run.
  Data(const dynamic::Device& device, std::span<const Case> cases, bool values = true);

  /// Once for each case. A block is freed when the last case that reads it lets go.
  Inputs take(const Case& item);

 private:
  struct Demand {
    std::int64_t elements = 0;
    int readers = 0;
    std::shared_ptr<const Block> block;
  };

  Placed place(const Operand& operand, bool values);

  dynamic::Device device_;
  bool values_;
  std::map<std::string, Demand> demands_;
};

}  // namespace segfold::bench
