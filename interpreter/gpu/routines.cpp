#include "interpreter/gpu/routines.h"

#include <bit>
#include <cmath>
#include <mutex>

#include "interpreter/bytecode/size_formula.h"
#include "runtime/operator/composite.h"
#include "runtime/operator/define.h"
#include "runtime/operator/dtype_gate.h"
#include "runtime/shape/dims.h"
#include "runtime/tensor_copy.h"

namespace relight {
namespace {

using Integers = GenericCall::Integers;

/// Its integers are sizes, of which each would otherwise get code of its own.
std::optional<Value> with_variable_sizes(GpuCall& gpu, const Operator& op, Arguments arguments) {
  return gpu.run_as_kernels(op, arguments, Integers::variable);
}

std::optional<Value> overwrite(GpuCall& gpu, const Operator& op, Arguments arguments) {
  const Tensor& target = arguments[0].as_tensor();
  if (!has_distinct_elements(target.layout())) return std::nullopt;
  std::vector<Value> operands;
  operands.reserve(arguments.size());
  for (size_t index = 0; index < arguments.size(); ++index) operands.push_back(arguments[index]);
  // A kernel's threads would read what others have written.
  if (const Tensor& source = arguments[1].as_tensor();
      source.storage()->overlaps(*target.storage()))
    operands[1] = clone(source);
  return gpu.run_as_kernels(op, ArgumentRow(operands), Integers::fixed)
             ? std::optional(arguments[0])
             : std::nullopt;
}

std::optional<Value> count_up(GpuCall& gpu, const Operator& op, Arguments arguments) {
  const std::optional<Layout> layout = result_layout(op, arguments);
  if (!layout) return std::nullopt;
  const auto has_integers = [&](size_t index) { return arguments[index].is(Value::Tag::integer); };
  const std::string statement =
      "return ops.relight.convert(ops.relight.positions(count){} * step + start, {})";
  if (has_integers(0) && has_integers(1) && has_integers(2)) {
    return run_script(gpu, "int count, int start, int step",
                      fmt::format(fmt::runtime(statement), "", code_of(layout->dtype)),
                      {layout->sizes[0], arguments[0], arguments[2]});
  }
  const auto real = [&](size_t index) {
    const double number = arguments[index].to_double();
    return category(layout->dtype) == Category::integer ? std::trunc(number) : number;
  };
  return run_script(gpu, "int count, float start, float step",
                    fmt::format(fmt::runtime(statement), ".double()", code_of(layout->dtype)),
                    {layout->sizes[0], real(0), real(2)});
}

std::optional<Value> attend(GpuCall& gpu, const Operator& /*op*/, Arguments arguments) {
  if (!GpuScope::call("relight::suits_flash_attention", {arguments[0], arguments[1], arguments[2]})
           .as_bool())
    return std::nullopt;
  const Tensor& query = arguments[0].as_tensor();
  const Sizes& sizes = query.sizes();
  Tensor result = Tensor::empty(query.dtype(), sizes, query.stream());
  const int64_t blocks = sizes[0] * sizes[1] * ceil_div(sizes[2], FlashAttention::rows);
  if (blocks == 0) return result;
  const std::array operands = {query, arguments[1].as_tensor(), arguments[2].as_tensor(), result};
  const GpuProgram program = {.attention =
                                  FlashAttention{query.dtype(), sizes[3], arguments[3].as_bool()}};
  cuda::KernelLaunch launch = {.function = &gpu.operators().function_of(program),
                               .blocks_x = static_cast<unsigned>(blocks),
                               .threads = FlashAttention::threads};
  for (const Tensor& operand : operands)
    launch.arguments.push_back(cuda::address_of(operand.bytes()));
  for (const Tensor& operand : std::span(operands).first(3))
    launch.arguments.insert(launch.arguments.end(), operand.strides().begin(),
                            operand.strides().end() - 1);
  const double scale = arguments[4].is_none() ? 1 / std::sqrt(static_cast<double>(sizes[3]))
                                              : arguments[4].as_float();
  launch.arguments.insert(launch.arguments.end(), {sizes[1], sizes[2], operands[1].sizes()[2],
                                                   std::bit_cast<int64_t>(scale)});
  gpu.queue().submit(std::move(launch));
  for (const Tensor& operand : operands) gpu.queue().keep(operand.storage());
  return result;
}

/// There are only so many texts, since they differ in ranks, dtypes and powers of two.
const Operator& script_for(std::string_view parameters, const std::string& statements) {
  static std::mutex mutex;
  static auto& scripts = *new std::map<std::pair<std::string, std::string>, Operator>();
  const std::lock_guard lock(mutex);
  const auto [entry, is_new] = scripts.try_emplace({std::string(parameters), statements});
  if (is_new)
    entry->second =
        composite(fmt::format("relight::step({}) -> Tensor", parameters), statements).parse();
  return entry->second;
}

Fact fact_of(const Value& value) {
  if (value.is_tensor()) return symbolic(value.as_tensor().layout());
  return value.is(Value::Tag::integer) ? Fact(SymInt(value.as_int())) : Fact(value);
}

}  // namespace

Routine routine_for(const Operator& op) {
  static const Routines routines = [] {
    Routines all = {{"aten::arange", count_up},
                    {"relight::bag_numbers", with_variable_sizes},
                    {"relight::bag_sums", with_variable_sizes},
                    {"relight::flash_attention", attend}};
    add_indexing_routines(all);
    add_ordering_routines(all);
    add_random_routines(all);
    return all;
  }();
  if (op.traits.overwrites) return overwrite;
  if (op.traits.checks_indices || op.form == Form::positions) return with_variable_sizes;
  if (op.form == Form::scatter) return scatter_on_gpu;
  if (op.form == Form::scan) return scan_on_gpu;
  const auto found = op.form == Form::opaque ? routines.find(op.schema.name) : routines.end();
  return found != routines.end() ? found->second : nullptr;
}

Tensor run_script(GpuCall& gpu, std::string_view parameters, const std::string& statements,
                  std::initializer_list<Value> arguments) {
  const Operator& script = script_for(parameters, statements);
  const ArgumentRow row(arguments);
  std::optional<Value> result = gpu.run_as_kernels(script, row, Integers::variable);
  if (!result) result = GpuOperators::interpret(script, row, gpu);
  return (script.writes() ? *std::rbegin(arguments) : *result).as_tensor();
}

std::optional<Layout> result_layout(const Operator& op, Arguments arguments) {
  std::vector<Fact> facts;
  for (size_t index = 0; index < arguments.size(); ++index) {
    if (uncomputable_dtype(arguments[index])) return std::nullopt;
    facts.push_back(fact_of(arguments[index]));
  }
  try {
    const Layout layout = LayoutFormula(std::get<SymLayout>(op.infer(facts).front()))
                              .evaluate(std::array<int64_t, 1>().data());
    return is_computable(layout.dtype) ? std::optional(layout) : std::nullopt;
  } catch (const NotInferable&) {
    return std::nullopt;
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace relight
