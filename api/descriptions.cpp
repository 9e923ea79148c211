// What a module tells of its methods, its members and its compiled code.

#include <algorithm>
#include <array>

#include "api/module_handle.h"
#include "interpreter/module/members.h"
#include "runtime/deep_copy.h"

using namespace relight;
using namespace relight::api;

namespace {

using Fields = std::initializer_list<std::pair<const char*, Value>>;

Value list_of(std::span<const VersionReport> versions) {
  std::vector<Value> items;
  for (const VersionReport& version : versions) {
    items.push_back(dict_of(Fields{
        {"method", version.method},
        {"number", version.number},
        {"resume_point", version.resume_index ? Value(int64_t{*version.resume_index}) : Value()},
        {"class", version.call_class},
        {"calls", version.calls},
        {"compile_seconds", version.compile_seconds},
        {"why_built", std::string(version.why_built)},
        {"why_freed", version.why_freed.empty() ? Value() : std::string(version.why_freed)}}));
  }
  return Value::list(std::move(items));
}

Value named_tuples_in(const Type& type) {
  const std::vector<TypePtr>& elements = type.elements();
  if (type.is(Type::Kind::one_of)) {
    // The tuples of a wider union cannot be told apart.
    const bool is_optional = elements.size() == 2 && elements.back()->is(Type::Kind::none);
    return is_optional ? named_tuples_in(*elements.front()) : Value();
  }
  if (type.is(Type::Kind::list) || type.is(Type::Kind::dict)) {
    const Value form = named_tuples_in(*elements.back());
    return form.is_none() ? form : Value::list({form});
  }
  if (!type.is(Type::Kind::tuple)) return {};
  std::vector<Value> forms;
  forms.reserve(elements.size());
  for (const TypePtr& element : elements) forms.push_back(named_tuples_in(*element));
  if (type.name().empty() && std::ranges::all_of(forms, &Value::is_none)) return {};
  return Value::tuple({type.name().empty() ? Value() : type.name(),
                       Value::list({type.fields().begin(), type.fields().end()}),
                       Value::list(std::move(forms))});
}

}  // namespace

relight_status relight_methods(const relight_module* module, relight_value** names) {
  return give_value(names, [&] {
    const std::vector<std::string> all = module_of(module).method_names();
    return Value::list({all.begin(), all.end()});
  });
}

relight_status relight_parameters(const relight_module* module, const char* method,
                                  relight_value** parameters) {
  return give_value(parameters, [&] {
    std::vector<Value> all;
    for (const Parameter& each : module_of(module).signature(module->method(method)).arguments) {
      std::vector<Value> fields = {each.name, each.type->str()};
      if (each.default_value) {
        const Turn turn = module_of(module).turn_to_read();
        fields.push_back(DeepCopier(module->module->stream()).copy(*each.default_value));
      }
      all.push_back(Value::tuple(std::move(fields)));
    }
    return Value::list(std::move(all));
  });
}

relight_status relight_named_tuples(const relight_module* module, const char* method,
                                    relight_value** form) {
  return give_value(form, [&] {
    const std::vector<Parameter>& results =
        module_of(module).signature(module->method(method)).results;
    return results.size() == 1 ? named_tuples_in(*results.front().type) : Value();
  });
}

relight_status relight_members(const relight_module* module, relight_value** dict) {
  constexpr std::array kind_names = {"attribute", "parameter", "buffer", "module", "method"};
  return give_value(dict, [&] {
    const Ref<Dict> kinds = make_ref<Dict>();
    for (const auto& [name, kind] : module_of(module).members())
      kinds->set(name, kind_names.at(static_cast<size_t>(kind)));
    return kinds;
  });
}

relight_status relight_extra_files(const relight_module* module, relight_value** dict) {
  return give_value(dict, [&] { return dict_of(module_of(module).extra_files()); });
}

relight_status relight_statistics(const relight_module* module, relight_value** dict) {
  return give_value(dict, [&] {
    const CompilerStats compiler = module_of(module).compiler_stats();
    return dict_of(Fields{{"compilations", compiler.compilations},
                          {"failed_compilations", compiler.failures},
                          {"interpreted_calls", module->interpreted_calls.load()},
                          {"bailouts", module->bailouts.load()},
                          {"compile_seconds", compiler.seconds},
                          {"versions", list_of(module_of(module).versions())}});
  });
}
