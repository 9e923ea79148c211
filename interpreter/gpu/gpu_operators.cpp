#include "interpreter/gpu/gpu_operators.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include <boost/container_hash/hash.hpp>

#include "compiler/kernel/index_check.h"
#include "compiler/passes/editor.h"
#include "compiler/pipeline.h"
#include "interpreter/bytecode/interpreter.h"
#include "interpreter/gpu/generic_call.h"
#include "runtime/cuda/library.h"
#include "runtime/operator/dtype_gate.h"

namespace relight {
namespace {

/// A shape function may assume more of the sizes than their key tells, and guard that.
constexpr size_t most_versions = 8;
/// Bounds the code for an operator that is specialized on ever new numbers.
constexpr size_t most_keys = 1024;

/// The steps of a routine compute their indices themselves, and a check would cost a wait.
void remove_index_checks(Graph& graph) {
  Editor editor(graph);
  for (Node* node : graph.body()->nodes()) {
    if (node->op() != nullptr && node->op()->traits.checks_indices) editor.erase(node);
  }
}

/// Gives null where the operator is still there after optimizing, or needs a toolkit that is
/// missing.
std::unique_ptr<Bytecode> compile(const Operator& op, const GenericCall& call,
                                  const Backend& backend) {
  std::unique_ptr<Graph> graph = call.profiled_graph();
  const cuda::Aside aside(backend.stream);
  // Which products are small is a matter of sizes that this code does not know.
  optimize(*graph,
           {.target = backend.target, .disabled = {"contract_products", "expand_small_products"}});
  if (op.form == Form::composite) remove_index_checks(*graph);
  const auto is_left = [&](const Node* node) {
    return node->op() == &op && !is_plannable_check(node, backend.target);
  };
  if (std::ranges::any_of(graph->body()->nodes(), is_left)) return nullptr;
  try {
    return std::make_unique<Bytecode>(compile_optimized(*graph, backend));
  } catch (const cuda::MissingLibdevice&) {
    return nullptr;
  }
}

}  // namespace

class GpuOperators::Cache {
 public:
  /// The version with this number for the call's key, which is compiled if it is the next. Gives
  /// null where there is none.
  const Bytecode* find(const Operator& op, const GenericCall& call, size_t number,
                       const Backend& backend) {
    const std::lock_guard lock(mutex_);
    Keys& keys = keys_[&op];
    if (number == most_versions || (keys.size() == most_keys && !keys.contains(call.key())))
      return nullptr;
    Versions& versions = keys[call.key()];
    if (number == versions.size()) versions.push_back(compile(op, call, backend));
    return versions[number].get();
  }

  const cuda::Function& function_of(const GpuProgram& program, const Backend& backend) {
    const std::lock_guard lock(mutex_);
    std::shared_ptr<const cuda::Code>& code = programs_[print_program(program)];
    if (code == nullptr) code = backend.compile_program(program);
    return code->functions().front();
  }

 private:
  struct KeyHash {
    size_t operator()(const GenericCall::Key& key) const {
      return boost::hash_range(key.begin(), key.end());
    }
  };
  using Versions = std::vector<std::unique_ptr<Bytecode>>;
  using Keys = std::unordered_map<GenericCall::Key, Versions, KeyHash>;

  std::mutex mutex_;
  std::unordered_map<const Operator*, Keys> keys_;
  std::unordered_map<std::string, std::shared_ptr<const cuda::Code>> programs_;
};

GpuOperators::GpuOperators(Backend backend, bool defers_errors)
    : defers_index_errors(defers_errors),
      backend_(std::move(backend)),
      cache_(std::make_unique<Cache>()) {
  backend_.compile_region = nullptr;
  backend_.replays = false;
}

const Ref<Storage>& GpuOperators::lasting_fault_record() {
  const std::lock_guard lock(record_mutex_);
  if (lasting_fault_record_ == nullptr) {
    // A graph that blanked it would forget the faults of its earlier launches.
    cuda::Queue aside(stream(), stream().gpu().side_stream());
    Ref<Storage> record = make_fault_record(aside);
    aside.wait();
    lasting_fault_record_ = std::move(record);
  }
  return lasting_fault_record_;
}

GpuOperators::~GpuOperators() = default;

Value GpuOperators::interpret(const Operator& composite, Arguments arguments, GpuCall& call) {
  const GenericCall generic(composite, arguments, GenericCall::Integers::variable);
  std::vector<Value> variables = generic.variables();
  CallStats uncounted;
  Context context{uncounted, &call};
  return std::get<Value>(
      relight::interpret(compile_baseline(*generic.profiled_graph(), false), variables, context));
}

const cuda::Function& GpuOperators::function_of(const GpuProgram& program) {
  return cache_->function_of(program, backend_);
}

std::optional<Value> GpuOperators::run(const Operator& op, Arguments arguments,
                                       GenericCall::Integers integers, GpuCall& call) {
  for (size_t index = 0; index < arguments.size(); ++index) {
    if (uncomputable_dtype(arguments[index])) return std::nullopt;
  }
  const GenericCall generic(op, arguments, integers);
  if (generic.variables().empty()) return std::nullopt;
  GuardStress no_stress(0);
  CallStats uncounted;
  Context context{uncounted, &call, &no_stress};
  for (size_t number = 0; const Bytecode* version = cache_->find(op, generic, number, backend_);
       ++number) {
    std::vector<Value> variables = generic.variables();
    auto outcome = relight::interpret(*version, variables, context);
    if (auto* result = std::get_if<Value>(&outcome)) return std::move(*result);
  }
  return std::nullopt;
}

}  // namespace relight
