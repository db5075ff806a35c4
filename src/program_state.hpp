// A program's plans: one for each distinct call, found again without lowering or hashing source.
#pragma once

#include <boost/container_hash/hash.hpp>
#include <unordered_map>

#include "segfold/profile.hpp"
#include "src/backend.hpp"
#include "src/signature.hpp"
#include "src/views.hpp"

namespace segfold::runtime {

/// Everything needed to repeat a call on other addresses.
struct Prepared {
  /// All that the plan depends on.
  std::vector<std::int64_t> key;
  std::unique_ptr<const Loaded> loaded;
  /// Of the arguments, then of the outputs.
  std::vector<Span> spans;
  /// Shapes only.
  std::vector<dynamic::View> results;
};

class ProgramState {
 public:
  ProgramState(dynamic::Definition definition, Options options, Profile profile = {});
  ProgramState(const ProgramState&) = delete;
  ProgramState& operator=(const ProgramState&) = delete;
  ~ProgramState();

  const dynamic::Definition& definition() const { return definition_; }
  const Signature& signature() const { return signature_; }
  const Options& options() const { return options_; }

  /// Checks the number of arguments and outputs, and that they share a device.
  dynamic::Device device_for(dynamic::Arguments arguments,
                             const std::optional<dynamic::Outputs>& outputs) const {
    signature_.check_counts(arguments, outputs);
    return device_of(arguments, outputs.value_or(dynamic::Outputs()));
  }
  Profile::Key profile_key(const codegen::Target& target, const ir::Call& call) const;
  std::optional<Options> tuned(const codegen::Target& target, const ir::Call& call) const;
  codegen::Executable plan(const codegen::Target& target, const ir::Call& call) const;
  /// Without outputs, the results are new buffers. Stays valid until this thread's next call of
  /// `prepare`, on any program.
  const Prepared& prepare(Backend& backend, dynamic::Arguments arguments, dynamic::Outputs outputs);

 private:
  using Key = std::vector<std::int64_t>;
  struct Entry {
    std::shared_ptr<Prepared> prepared;
    std::int64_t last_use = 0;
  };
  using Plans = std::unordered_map<Key, Entry, boost::hash<Key>>;

  /// Gives `take` each word of a call's key, until it returns false. True if it never did.
  template <class Take>
  bool visit_key(const Backend& backend, dynamic::Arguments arguments, dynamic::Outputs outputs,
                 Take take) const;
  std::shared_ptr<const Prepared> find_or_make(Key key, Backend& backend,
                                               dynamic::Arguments arguments,
                                               dynamic::Outputs outputs);
  /// Takes none that a thread holds, so the table has every plan that is alive.
  Plans::node_type take_least_recently_used();

  dynamic::Definition definition_;
  Options options_;
  Profile profile_;
  Signature signature_;
  std::int64_t serial_;
  // Guarded by `table_mutex`.
  Plans plans_;
  std::int64_t uses_ = 0;
};

}  // namespace segfold::runtime
