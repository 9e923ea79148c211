// Programs that are one piece of text: TorchScript source, or a graph in the IR's notation.

#include "compiler/frontend/composites.h"
#include "compiler/frontend/definitions.h"
#include "compiler/frontend/finishing/grids.h"
#include "compiler/frontend/program.h"
#include "compiler/ir/text.h"
#include "runtime/scanner.h"
#include "runtime/support/digest.h"

namespace relight {
namespace {

class TextProgram : public Program {
 public:
  const Value& self() const override { return none_; }

 protected:
  [[noreturn]] void fail_unknown(std::string_view name) const {
    std::string known;
    for (const std::string& method : method_names()) known += ", " + method;
    check(!known.empty(),
          "the program defines no function; to run a module, script it and save it with "
          "torch.jit.save");
    fail("the program has no function '{}'; it has {}", name, known.substr(2));
  }

 private:
  Value none_;
};

class SourceProgram : public TextProgram {
 public:
  explicit SourceProgram(Source source) : file_(definitions_.add_script(std::move(source))) {}

  std::vector<std::string> method_names() const override {
    std::vector<std::string> names;
    names.reserve(file_.syntax.functions.size());
    for (const frontend::FunctionSyntax& syntax : file_.syntax.functions) {
      names.emplace_back(syntax.name);
    }
    return names;
  }

  Method compile(std::string_view name) override {
    frontend::Function* function = definitions_.find_function(file_.expand(name));
    if (function == nullptr) fail_unknown(name);
    return definitions_.instantiate(*function);
  }

  std::unique_ptr<Program> with_copies(const Copier&) const override {
    return std::make_unique<SourceProgram>(*file_.source);
  }
  Accessories accessories() const override { return {"TorchScript source"}; }
  std::vector<Gap> hidden_gaps() override { return frontend::all_gaps(definitions_); }

 private:
  frontend::Definitions definitions_;
  const frontend::File& file_;
};

class GraphProgram : public TextProgram {
 public:
  explicit GraphProgram(Source source)
      : source_(std::make_shared<const Source>(std::move(source))) {}

  std::vector<std::string> method_names() const override { return {"forward"}; }
  std::unique_ptr<Program> with_copies(const Copier&) const override {
    return std::make_unique<GraphProgram>(*source_);
  }
  Accessories accessories() const override { return {"IR text"}; }

  Method compile(std::string_view name) override {
    if (name != "forward") fail_unknown(name);
    Method method{{.name = "forward"}, parse_graph(source_)};
    frontend::inline_composites(*method.graph);
    frontend::connect_grids(*method.graph);
    Block* body = method.graph->body();
    give_one_result(body);
    for (const Var* parameter : body->parameters()) {
      method.signature.arguments.push_back({parameter->name, parameter->type});
    }
    method.signature.results.push_back({.type = body->results()[0]->type});
    return method;
  }

 private:
  void give_one_result(Block* body) const {
    if (body->results().size() == 1) return;
    Builder builder(body);
    if (!builder.location) builder.location = std::make_shared<const Location>(source_);
    Var* result = body->results().empty() ? builder.constant({}) : builder.tuple(body->results());
    while (!body->results().empty()) body->tail()->remove_input(body->results().size() - 1);
    body->add_result(result);
  }

  std::shared_ptr<const Source> source_;
};

}  // namespace

std::unique_ptr<Program> parse_program(Source source) {
  constexpr std::string_view byte_order_mark = "\xEF\xBB\xBF";
  if (source.text.starts_with(byte_order_mark)) source.text.erase(0, byte_order_mark.size());
  check(!source.text.starts_with("\xFF\xFE") && !source.text.starts_with("\xFE\xFF"),
        "{} is UTF-16 text; save it as UTF-8", source.name);
  check(source.text.find('\r') == std::string::npos || source.text.find('\n') != std::string::npos,
        "{} ends its lines with CR alone; save it with LF or CRLF", source.name);
  std::string with_plain_line_ends = source.text;
  std::erase(with_plain_line_ends, '\r');
  Scanner scanner(source.text, source.name);
  std::unique_ptr<Program> program;
  if (scanner.accept("graph") && scanner.peek("(")) {
    program = std::make_unique<GraphProgram>(std::move(source));
  } else {
    program = std::make_unique<SourceProgram>(std::move(source));
  }
  program->identity = digest(with_plain_line_ends);
  return program;
}

}  // namespace relight
