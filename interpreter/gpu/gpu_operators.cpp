#include "interpreter/gpu/gpu_operators.h"

#include <algorithm>
#include <mutex>
#include <unordered_map>

#include <boost/container_hash/hash.hpp>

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

/// Gives null where the operator is still there after optimizing, or needs a toolkit that is
/// missing.
std::unique_ptr<Bytecode> compile(const Operator& op, const GenericCall& call,
                                  const Backend& backend) {
  std::unique_ptr<Graph> graph = call.profiled_graph();
  // Which products are small is a matter of sizes that this code does not know.
  optimize(*graph, {.target = backend.target, .disabled = {"expand_small_products"}});
  if (std::ranges::count(graph->body()->nodes(), &op, &Node::op) > 0) return nullptr;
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
};

GpuOperators::GpuOperators(const Backend& backend)
    : backend_(backend), cache_(std::make_unique<Cache>()) {}

GpuOperators::~GpuOperators() = default;

std::optional<Value> GpuOperators::run(const Operator& op, Arguments arguments, GpuCall& call) {
  if (!op.infer) return std::nullopt;
  for (size_t index = 0; index < arguments.size(); ++index) {
    if (uncomputable_dtype(arguments[index])) return std::nullopt;
  }
  const GenericCall generic(op, arguments);
  if (generic.variables().empty()) return std::nullopt;
  GuardStress no_stress(0);
  CallStats uncounted;
  Context context{uncounted, &call, &no_stress};
  for (size_t number = 0; const Bytecode* version = cache_->find(op, generic, number, backend_);
       ++number) {
    std::vector<Value> variables = generic.variables();
    auto outcome = interpret(*version, variables, context);
    if (auto* result = std::get_if<Value>(&outcome)) return std::move(*result);
  }
  return std::nullopt;
}

}  // namespace relight
