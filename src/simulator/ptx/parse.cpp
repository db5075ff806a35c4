// Reads PTX: declarations, scopes, labels, calls and source locations.
#include <algorithm>
#include <charconv>
#include <cstring>
#include <tuple>
#include <unordered_map>

#include "codegen/rounding.hpp"
#include "ir/fail.hpp"
#include "src/simulator/ptx/decoder.hpp"
#include "src/simulator/ptx/module.hpp"
#include "src/simulator/ptx/tokens.hpp"

namespace segfold::simulator::ptx {
namespace {

struct Variable {
  std::string_view name;
  int element_bytes = 0;
  int bytes = 0;
  int alignment = 1;
  /// The constant that holds its address.
  Register address = special::zero;
};

struct Function {
  std::vector<Variable> results;
  std::vector<Variable> parameters;
  Register return_address = special::discarded;
};

struct Scope {
  std::unordered_map<std::string_view, Register> names;
  /// `%r<9>` declares `%r0` to `%r8`: the first register, and the count.
  std::unordered_map<std::string_view, std::pair<Register, int>> ranges;
  /// Where its local variables end.
  int local_bytes = 0;
};

class Parser {
 public:
  explicit Parser(std::string_view text) : tokens_(text) {
    module_.registers = special::count;
    scopes_.push_back({.names = {{"%tid.x", special::thread},
                                 {"%ntid.x", special::threads},
                                 {"%ctaid.x", special::block},
                                 {"%nctaid.x", special::blocks},
                                 {"%laneid", special::lane},
                                 {"_", special::discarded}},
                       .ranges = {}});
    constant(0);
  }

  Module parse() && {
    while (!tokens_.peek().empty()) module_directive(tokens_.next());
    for (const auto& [at, name] : calls_) module_.code[at].target = find(starts_, name);
    allocate_registers(module_);
    return std::move(module_);
  }

 private:
  template <class T>
  static const T& find(const std::unordered_map<std::string_view, T>& known,
                       std::string_view name) {
    const auto found = known.find(name);
    if (found == known.end()) unknown("name", name);
    return found->second;
  }

  [[noreturn]] static void unknown(std::string_view what, std::string_view token) {
    fail("the simulator does not know the PTX {} `{}`", what, token);
  }

  int here() const { return static_cast<int>(module_.code.size()); }

  Register constant(std::uint64_t bits) {
    const auto [entry, is_new] = constants_.try_emplace(bits, ~Register(constants_.size()));
    if (is_new) module_.constants.emplace_back().fill(bits);
    return entry->second;
  }

  // Declarations.

  void module_directive(std::string_view directive) {
    if (directive == ".version" || directive == ".target" || directive == ".address_size") {
      tokens_.next();
    } else if (directive == ".file") {
      tokens_.number();
      tokens_.next();
    } else if (directive == ".section") {
      tokens_.skip_past("}");
    } else if (directive == ".global" || directive == ".const") {
      data_variable();
    } else if (directive == ".extern" && tokens_.accept(".shared")) {
      scopes_.back().names[variable().name] = constant(start_of(Window::shared));
      tokens_.expect(";");
    } else if (directive == ".entry") {
      kernel();
    } else if (directive == ".func") {
      function();
    } else if (directive != ".visible" && directive != ".weak") {
      unknown("directive", directive);
    }
  }

  /// What follows the state space in `.local .align 8 .b8 name[16]`.
  Variable variable() {
    Variable declared;
    for (declared.name = tokens_.next(); declared.name.starts_with('.');
         declared.name = tokens_.next()) {
      if (declared.name == ".align") {
        declared.alignment = std::max(declared.alignment, tokens_.small_number());
      } else if (const std::optional<Type> type = Type::named(declared.name.substr(1))) {
        declared.bytes = declared.element_bytes = type->bytes;
      } else {
        unknown("attribute", declared.name);
      }
    }
    declared.alignment = std::max(declared.alignment, declared.element_bytes);
    if (tokens_.accept("[")) {
      declared.bytes *= tokens_.at_number() ? tokens_.small_number() : 0;
      tokens_.expect("]");
    }
    return declared;
  }

  /// Puts it after the `used` bytes of a window.
  Variable place(Variable declared, Window window, int& used) {
    used = static_cast<int>(codegen::round_up(used, declared.alignment));
    declared.address = constant(start_of(window) + used);
    used += declared.bytes;
    return declared;
  }

  void declare(const Variable& placed) { scopes_.back().names[placed.name] = placed.address; }

  void data_variable() {
    auto used = static_cast<int>(module_.data.size());
    const Variable placed = place(variable(), Window::data, used);
    declare(placed);
    module_.data.resize(used);
    if (tokens_.accept("=")) {
      tokens_.accept("{");
      for (int at = used - placed.bytes; tokens_.at_number() && at < used; tokens_.accept(",")) {
        const std::uint64_t bits = tokens_.number();
        std::memcpy(&module_.data[at], &bits, placed.element_bytes);
        at += placed.element_bytes;
      }
      tokens_.accept("}");
    }
    tokens_.expect(";");
  }

  /// Calls `item` for each in `(a, b)`, if there is such a list.
  template <class Item>
  void list(Item item) {
    if (!tokens_.accept("(")) return;
    for (; !tokens_.accept(")"); tokens_.accept(",")) item();
  }

  std::vector<Variable> parameter_list() {
    std::vector<Variable> declared;
    list([&] {
      tokens_.expect(".param");
      declared.push_back(variable());
    });
    return declared;
  }

  void kernel() {
    Kernel& entry = module_.kernels[std::string(tokens_.next())];
    entry.start = here();
    scopes_.emplace_back();
    for (const Variable& parameter : parameter_list()) {
      declare(place(parameter, Window::parameters, entry.parameter_bytes));
    }
    while (tokens_.peek().starts_with('.')) {
      const std::string_view directive = tokens_.next();
      if (directive == ".explicitcluster") continue;
      if (directive != ".maxntid" && directive != ".minnctapersm" &&
          directive != ".reqnctapercluster")
        unknown("directive", directive);
      int product = tokens_.small_number();
      while (tokens_.accept(",")) product *= tokens_.small_number();
      if (directive == ".maxntid") entry.max_threads = product;
      if (directive == ".reqnctapercluster") entry.cluster_blocks = product;
    }
    return_ = {.kind = Kind::exit};
    body();
  }

  /// A declaration or a definition. Its parameters and results are local variables.
  void function() {
    Function declared;
    declared.results = parameter_list();
    const std::string_view name = tokens_.next();
    declared.parameters = parameter_list();
    if (!functions_.contains(name)) {
      for (auto* variables : {&declared.results, &declared.parameters}) {
        for (Variable& one : *variables) one = place(one, Window::local, module_.local_bytes);
      }
      declared.return_address = module_.registers++;
      functions_[name] = declared;
    }
    if (tokens_.accept(";")) return;

    const Function& defined = functions_[name];
    starts_[name] = here();
    ++module_.functions;
    scopes_.emplace_back();
    std::ranges::for_each(defined.results, [&](const Variable& one) { declare(one); });
    std::ranges::for_each(defined.parameters, [&](const Variable& one) { declare(one); });
    return_ = {.kind = Kind::back, .operand_count = 1, .operands = {defined.return_address}};
    body();
  }

  void declare_registers() {
    tokens_.next();  // every register has 64 bits
    do {
      const std::string_view name = tokens_.next();
      if (tokens_.accept("<")) {
        const int count = tokens_.small_number();
        scopes_.back().ranges[name] = {module_.registers, count};
        module_.registers += count;
        tokens_.expect(">");
      } else {
        scopes_.back().names[name] = module_.registers++;
      }
    } while (tokens_.accept(","));
    tokens_.expect(";");
  }

  // Bodies.

  /// Also closes the scope of the parameters.
  void body() {
    const std::size_t outside = scopes_.size();
    scopes_.back().local_bytes = module_.local_bytes;
    location_ = no_location;
    do {
      body_item(tokens_.next());
    } while (scopes_.size() > outside);
    scopes_.pop_back();
    emit(return_);
    for (const auto& [at, label] : std::exchange(branches_, {})) {
      module_.code[at].target = find(labels_, label);
    }
    for (const std::vector<std::string_view>& table : std::exchange(tables_, {})) {
      std::vector<int>& targets = module_.jump_tables.emplace_back();
      for (const std::string_view label : table) targets.push_back(find(labels_, label));
    }
    labels_.clear();
  }

  void body_item(std::string_view token) {
    if (token == "{") {
      scopes_.push_back({.names = {}, .ranges = {}, .local_bytes = scopes_.back().local_bytes});
    } else if (token == "}") {
      scopes_.pop_back();
    } else if (token == ".reg") {
      declare_registers();
    } else if (token == ".local" || token == ".param") {
      declare_local();
    } else if (token == ".loc") {
      source_location();
    } else if (token == ".pragma") {
      tokens_.skip_past(";");
    } else if (token.empty() || token.starts_with('.')) {
      unknown("directive", token);
    } else if (tokens_.accept(":")) {
      label(token);
    } else if (token == "@") {
      guarded_instruction();
    } else {
      instruction(token);
    }
  }

  void declare_local() {
    const Variable placed = place(variable(), Window::local, scopes_.back().local_bytes);
    declare(placed);
    module_.local_bytes = std::max(module_.local_bytes, scopes_.back().local_bytes);
    tokens_.expect(";");
  }

  void label(std::string_view name) {
    if (!tokens_.accept(".branchtargets")) {
      if (!labels_.emplace(name, here()).second) unknown("repeated label", name);
      return;
    }
    labels_[name] = static_cast<int>(module_.jump_tables.size() + tables_.size());
    std::vector<std::string_view>& table = tables_.emplace_back();
    do table.push_back(tokens_.next());
    while (tokens_.accept(","));
    tokens_.expect(";");
  }

  /// `.loc 1 20 3, function_name f, inlined_at 1 50 7`. The latest one at that place is the caller.
  void source_location() {
    const auto position = [&] {
      return Position{tokens_.small_number(), tokens_.small_number(), tokens_.small_number()};
    };
    const auto add = [&](const Position& at, int caller) {
      module_.locations.push_back({std::get<1>(at), caller});
      return positions_[at] = static_cast<int>(module_.locations.size()) - 1;
    };
    const Position own = position();
    int caller = no_location;
    if (tokens_.accept(",")) {
      tokens_.skip_past("inlined_at");
      const Position call = position();
      caller = positions_.contains(call) ? positions_[call] : add(call, no_location);
    }
    location_ = add(own, caller);
  }

  // Instructions.

  void emit(Instruction instruction) {
    instruction.location = location_;
    module_.code.push_back(instruction);
  }

  Register lookup(std::string_view name) const {
    const std::size_t digits = name.find_last_not_of("0123456789") + 1;
    int index = -1;
    std::from_chars(name.data() + digits, name.data() + name.size(), index);
    for (auto scope = scopes_.rbegin(); scope != scopes_.rend(); ++scope) {
      if (const auto one = scope->names.find(name); one != scope->names.end()) return one->second;
      const auto range = scope->ranges.find(name.substr(0, digits));
      if (range != scope->ranges.end() && index >= 0 && index < range->second.second) {
        return range->second.first + index;
      }
    }
    unknown("name", name);
  }

  Register value() {
    return tokens_.at_number() ? constant(tokens_.number()) : lookup(tokens_.next());
  }

  void operand(std::vector<Register>& operands) {
    if (tokens_.accept("{")) {
      for (; !tokens_.accept("}"); tokens_.accept(",")) operands.push_back(value());
    } else if (tokens_.accept("[")) {
      operands.push_back(value());
      operands.push_back(constant(tokens_.accept("+") ? tokens_.number() : 0));
      tokens_.expect("]");
    } else {
      do operands.push_back(value());
      while (tokens_.accept("|"));
    }
  }

  void guarded_instruction() {
    const bool negated = tokens_.accept("!");
    const Register guard = value();
    const int first = here();
    instruction(tokens_.next());
    for (int at = first; at < here(); ++at) {
      module_.code[at].guard = guard;
      module_.code[at].negated = negated;
    }
  }

  void instruction(std::string_view opcode) {
    if (opcode == "bra" || opcode == "bra.uni") {
      branches_.emplace_back(here(), tokens_.next());
      emit({.kind = Kind::branch});
    } else if (opcode == "brx.idx") {
      const Register index = value();
      tokens_.expect(",");
      branches_.emplace_back(here(), tokens_.next());
      emit({.kind = Kind::indexed_branch, .operand_count = 1, .operands = {index}});
    } else if (opcode == "call" || opcode == "call.uni") {
      call();
    } else if (opcode == "ret") {
      emit(return_);
    } else {
      Statement statement{opcode, {}};
      try {
        for (; tokens_.peek() != ";"; tokens_.accept(",")) {
          const bool is_first = statement.operands.empty();
          operand(statement.operands);
          if (is_first) statement.first_operand_size = static_cast<int>(statement.operands.size());
        }
      } catch (const Error& error) {
        fail("{}, in the instruction `{}`", error.what(), opcode);
      }
      emit(decode(std::move(statement)));
    }
    tokens_.expect(";");
  }

  /// `call (result), function, (arguments)` copies them to and from the function's own variables.
  void call() {
    std::vector<Register> results;
    std::vector<Register> arguments;
    list([&] { results.push_back(value()); });
    tokens_.accept(",");
    const std::string_view name = tokens_.next();
    tokens_.accept(",");
    list([&] { arguments.push_back(value()); });

    const auto copy = [&](Register target, Register source, int bytes) {
      emit({.kind = Kind::copy_local,
            .operand_count = 3,
            .operands = {target, source, constant(bytes)}});
    };
    const Function& callee = find(functions_, name);
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      copy(callee.parameters.at(i).address, arguments[i], callee.parameters[i].bytes);
    }
    calls_.emplace_back(here(), name);
    emit({.kind = Kind::call,
          .result_count = 1,
          .operand_count = 1,
          .operands = {callee.return_address}});
    for (std::size_t i = 0; i < results.size(); ++i) {
      copy(results[i], callee.results.at(i).address, callee.results[i].bytes);
    }
  }

  /// File, line and column.
  using Position = std::tuple<int, int, int>;
  /// Instructions, and the names of their targets.
  using References = std::vector<std::pair<int, std::string_view>>;

  Tokens tokens_;
  Module module_;
  std::vector<Scope> scopes_;
  std::unordered_map<std::uint64_t, Register> constants_;
  std::unordered_map<std::string_view, Function> functions_;
  std::unordered_map<std::string_view, int> starts_;
  References calls_;
  std::map<Position, int> positions_;

  // Of the current function.
  Instruction return_;
  int location_ = no_location;
  std::unordered_map<std::string_view, int> labels_;
  References branches_;
  std::vector<std::vector<std::string_view>> tables_;
};

}  // namespace

Module parse(std::string_view text) { return Parser(text).parse(); }

}  // namespace segfold::simulator::ptx
