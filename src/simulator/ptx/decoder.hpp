// From an opcode and its modifiers to an `Instruction`. The meanings are those of NVIDIA's
// "Parallel Thread Execution ISA".
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "src/simulator/ptx/instruction.hpp"

namespace segfold::simulator::ptx {

struct Type {
  /// b, u, s, f, or p for a predicate.
  char kind = 0;
  int bytes = 0;

  /// From a name such as `u32`.
  static std::optional<Type> named(std::string_view name);
  bool is_float() const { return kind == 'f'; }
  bool operator==(const Type&) const = default;
};

/// An instruction as it is written, with its vectors and addresses flattened into `operands`.
struct Statement {
  std::string_view opcode;
  std::vector<Register> operands;
  /// More than 1 if it starts with a vector, or with a pair such as `d|p`.
  int first_operand_size = 1;
};

/// Throws an `Error` that names it, unless the opcode and all its modifiers are known.
Instruction decode(Statement statement);

/// One instruction in the making. Each modifier must be taken by the code that gives it a meaning.
class Decoder {
 public:
  explicit Decoder(Statement written);

  bool take(std::string_view modifier);
  /// The value of the one that is there, if any.
  template <class T>
  std::optional<T> take_one(std::initializer_list<std::pair<std::string_view, T>> choices) {
    for (const auto& [modifier, value] : choices) {
      if (take(modifier)) return value;
    }
    return std::nullopt;
  }
  /// Takes those that make no difference here.
  void ignore(std::initializer_list<std::string_view> modifiers);

  /// Says what it is, and how many operands it writes and reads.
  void define(Kind kind, int results, int sources);
  bool is_defined() const { return is_defined_; }
  bool is_complete() const { return is_defined_ && modifiers_.empty(); }

  std::string_view name;
  /// The last type, and the one before it if there are two.
  Type type;
  Type result_type;
  Statement statement;
  Instruction instruction;

 private:
  std::vector<std::string_view> modifiers_;
  bool is_defined_ = false;
};

// Each leaves the decoder undefined if the instruction is not one of its own.
void decode_control(Decoder& decoder);
void decode_memory(Decoder& decoder);
void decode_conversion(Decoder& decoder);
void decode_bits(Decoder& decoder);
void decode_integer(Decoder& decoder);
void decode_float(Decoder& decoder);

}  // namespace segfold::simulator::ptx
