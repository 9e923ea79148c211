#include <fstream>

#include <torch/csrc/jit/passes/freeze_module.h>
#include <torch/csrc/jit/passes/frozen_graph_optimizations.h>
#include <torch/csrc/jit/passes/tensorexpr_fuser.h>

#include "tests/libtorch/show.h"

namespace {

using torch::jit::Module;

torch::Tensor input() { return torch::tensor({{0.5, -1., 2.}}); }
torch::Tensor output_of(Module module) { return module.forward({input()}).toTensor(); }
int64_t next_count(Module module) { return module.run_method("step").toInt(); }

template <class Named>
std::string names_of(const Named& all) {
  std::string names;
  for (const auto& each : all) names += each.name + ",";
  return names;
}

void show_loading(const std::string& path) {
  SHOW(torch::jit::load(path + ".missing").eval());
  std::ifstream stream(path, std::ios::binary);
  SHOW(output_of(torch::jit::load(stream, torch::kCPU)));
  torch::jit::ExtraFilesMap files = {{"note", ""}, {"absent", "kept"}};
  torch::jit::script::Module module;
  module = torch::jit::load(stream, std::nullopt, files);
  SHOW(c10::str(files["note"], files["absent"], files.size()));
  files["note"].clear();
  torch::jit::load(path, torch::Device("cpu"), files);
  SHOW(files["note"]);
}

void show_calls(Module module) {
  SHOW(module.is_training());
  module.train();
  module.eval();
  SHOW(c10::str(module.is_training(), module.attr("body").toModule().is_training()));
  SHOW(output_of(module));
  SHOW(module({input(), 2.}).toTensor());
  SHOW(module.forward({input(), 3.}).toTensor());
  SHOW(module.forward({}, {{"scale", 2.}, {"x", input()}}).toTensor());
  SHOW(module.forward({input()}, {{"other", 2.}}).toTensor());
  SHOW(module.forward({}).toTensor());
  SHOW(module.forward({"text"}).toTensor());
  SHOW(module.forward({torch::ones({1, 4})}).toTensor());
  SHOW(module.run_method("missing").toInt());
  SHOW(c10::str(module.find_method("step").has_value(), module.find_method("gain").has_value(),
                module.get_method("forward").num_inputs()));
  std::set<std::string> names;
  for (const torch::jit::Method& method : module.get_methods()) names.insert(method.name());
  SHOW(std::vector(names.begin(), names.end()));

  const c10::Dict<std::string, torch::Tensor> table;
  table.insert("x", input());
  const c10::List<int64_t> log({1});
  const torch::IValue result = module.get_method("record")({table, log, torch::IValue()});
  SHOW(std::make_tuple(table.at("twice"), table.at("x"), log.vec()));
  const auto& items = result.toTuple()->elements();
  const std::string& word = items[1].toList().get(0).toStringRef();
  SHOW(std::make_tuple(items[0].toGenericDict().at("twice").toTensor(), word, items[2].isNone()));

  torch::set_num_threads(2);
  for (int call = 0; call < 4; ++call)
    SHOW(module.forward({torch::ones({300, 3}) * call}).toTensor());
  torch::set_num_threads(1);
}

void show_attributes(Module module) {
  SHOW(names_of(module.named_parameters()));
  SHOW(names_of(module.named_buffers()));
  SHOW(names_of(module.named_attributes(false)));
  SHOW(names_of(module.named_children()));
  SHOW(names_of(module.named_modules()));
  SHOW(c10::str(module.parameters().size(), module.parameters(false).size(),
                module.buffers().size(), module.children().size(), module.modules().size(),
                module.attributes().size()));
  SHOW(c10::str(module.hasattr("gain"), module.hasattr("step"), module.attr("gain").toDouble(),
                module.attr("absent", 5).toInt(),
                module.attr("labels").toListRef()[1].toStringRef()));
  SHOW(module.attr("absent").isNone());

  Module body = module.attr("body").toModule();
  SHOW(names_of(body.named_parameters()));
  SHOW(output_of(body));
  SHOW(output_of(body.attr("0").toModule()));

  module.setattr("gain", 4.);
  module.setattr("labels", std::vector<std::string>{"only"});
  SHOW(std::make_tuple(output_of(module), module.attr("labels").toList().size()));
  SHOW(module.setattr("gain", "text"));
  const torch::NoGradGuard no_grad;
  for (const torch::Tensor& weight : body.parameters()) weight.set_requires_grad(false).mul_(2);
  SHOW(output_of(module));
  auto* offsets = module.attr("offset").toTensor().data_ptr<float>();
  for (int call = 0; call < 4; ++call) {
    offsets[0] += 10;
    SHOW(output_of(module));
  }
}

void show_copies(Module module) {
  module.setattr("gain", 3.);
  SHOW(torch::jit::freeze(module).eval());
  module.eval();
  SHOW(next_count(module));
  Module clone = module.clone();
  const Module deep = module.deepcopy();
  SHOW(std::vector{next_count(module), next_count(module)});
  SHOW(std::vector{next_count(clone), next_count(deep)});
  clone.attr("offset").toTensor().zero_();
  SHOW(std::vector{output_of(clone), output_of(module)});

  Module same = clone;
  clone.to(torch::kCPU);
  clone.to(torch::kDouble);
  SHOW(std::make_tuple(same.forward({input().to(torch::kDouble)}).toTensor(), next_count(same)));
  clone.to(torch::kCPU, torch::kFloat);
  SHOW(output_of(same));

  torch::jit::setTensorExprFuserEnabled(true);
  Module frozen = torch::jit::freeze(module);
  SHOW(output_of(torch::jit::optimize_for_inference(frozen)));
  frozen = torch::jit::freeze_module(module, {"step"});
  auto graph = frozen.get_method("forward").graph();
  OptimizeFrozenGraph(graph, true);
  SHOW(std::make_tuple(output_of(frozen), next_count(frozen)));
  SHOW(next_count(module));
}

}  // namespace

void show_modules(const std::string& path) {
  show_loading(path);
  show_calls(torch::jit::load(path));
  show_attributes(torch::jit::load(path));
  show_copies(torch::jit::load(path));
}
