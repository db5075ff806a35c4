#include "ir/size_class.hpp"

#include "ir/operations.hpp"

namespace segfold::ir {

SizeClass::SizeClass(const Tape& tape, std::span<const Size> outputs)
    : base_(static_cast<std::uint32_t>(1 + tape.inputs().size())) {
  std::vector<std::uint32_t> registers(1 + tape.terms_.size());
  for (const Term* guard : tape.guards_) {
    const std::size_t before = steps_.size();
    const std::uint32_t source = add_steps(*guard, registers);
    if (steps_.size() == before) add({.operands = {source}});
    steps_.back().is_guard = true;
    steps_.back().expected = guard->value;
  }
  for (const Size output : outputs) {
    const Term* term = output.canonical().term_;
    if (term != nullptr && term->lowest < term->highest)
      varying_.push_back({std::uint32_t(outputs_.size()), add_steps(*term, registers)});
    outputs_.push_back(output.hint());
  }
}

std::uint32_t SizeClass::add(const Step& step) {
  steps_.push_back(step);
  return static_cast<std::uint32_t>(base_ + steps_.size() - 1);
}

std::uint32_t SizeClass::add_steps(const Term& root, std::vector<std::uint32_t>& registers) {
  const auto is_missing = [&](Size size) {
    return size.term_ != nullptr && registers[size.term_->number] == 0;
  };
  std::vector<const Term*> pending{&root};
  while (registers[root.number] == 0) {
    const Term& term = *pending.back();
    if (const auto* next = std::ranges::find_if(term.operands, is_missing);
        next != term.operands.end()) {
      pending.push_back(next->term_);
      continue;
    }
    pending.pop_back();
    Step step{.operation = term.operation, .immediate = term.code};
    for (std::size_t i = 0; i < term.operands.size(); ++i) {
      const Size operand = term.operands[i];
      if (operand.term_ != nullptr) {
        step.operands[i] = registers[operand.term_->number];
      } else if (i == 1 && term.operation != Operation::primitive) {
        step.immediate = operand.value_;
      } else if (operand.value_ != 0) {
        step.operands[i] = add({.immediate = operand.value_});
      }
    }
    registers[term.number] =
        term.operation == Operation::input ? std::uint32_t(1 + term.code) : add(step);
  }
  return registers[root.number];
}

std::optional<SizeClass::Exit> SizeClass::replay(std::vector<std::int64_t>& registers,
                                                 std::size_t first) const {
  if (registers.size() < base_ + steps_.size()) registers.resize(base_ + steps_.size());
  const std::int64_t* values = registers.data();
  std::int64_t* result = registers.data() + base_ + first;
  for (const Step& step : std::span(steps_).subspan(first)) {
    const auto [a, b, c] = step.operands;
    const std::int64_t value =
        step.operation != Operation::primitive
            ? compute(step.operation, values[a], values[b] + step.immediate)
            : compute_primitive(step.immediate, {values[a], values[b], values[c]});
    *result++ = value;
    if (step.is_guard && value != step.expected) [[unlikely]]
      return Exit{std::size_t(&step - steps_.data()), value};
  }
  return std::nullopt;
}

void SizeClass::read_outputs(std::span<const std::int64_t> registers,
                             std::vector<std::int64_t>& outputs) const {
  outputs = outputs_;
  for (const auto [output, source] : varying_) outputs[output] = registers[source];
}

bool SizeClass::continues(const SizeClass& other, const Exit& exit) const {
  Step guard = other.steps_[exit.step];
  guard.expected = exit.value;
  return exit.step < steps_.size() && steps_[exit.step] == guard &&
         std::ranges::equal(std::span(steps_).first(exit.step),
                            std::span(other.steps_).first(exit.step));
}

}  // namespace segfold::ir
