#include "ir/trace/lambdas.hpp"

#include "ir/trace/body.hpp"

namespace segfold::ir {

using dynamic::Values;

Id trace_tuple(const Tracer& tracer, const Values& items) {
  return tracer.program().add({Op::tuple, Type::record, tracer.values(items)});
}

Id trace_lambda(const Tracer& tracer, const std::vector<Types>& signature,
                const std::function<Values(const std::vector<Values>&)>& body) {
  ir::Program& program = tracer.program();
  const Id variable = tracer.variable(Type::record);
  std::vector<Values> arguments(signature.size());
  for (std::uint32_t argument = 0; argument < signature.size(); ++argument) {
    for (const Type type : signature[argument]) {
      const Id component =
          program.add({Op::component, type, {variable}, argument, arguments[argument].size()});
      arguments[argument].push_back(tracer.wrap(component));
    }
  }
  TracedBody scope(program, {variable});
  const Values results = body(arguments);
  scope.finish();
  return program.add({Op::lambda, Type::record, {variable, trace_tuple(tracer, results)}});
}

Values members(const Tracer& tracer, Node member, const Values& like) {
  Values all;
  for (member.index = 0; member.index < like.size(); ++member.index) {
    member.type = like[member.index].type();
    all.push_back(tracer.wrap(tracer.program().add(member)));
  }
  return all;
}

}  // namespace segfold::ir
