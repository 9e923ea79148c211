#include "tools/cli/command.h"

#include "compiler/frontend/archive/saved_value.h"
#include "runtime/containers.h"
#include "runtime/random.h"
#include "runtime/support/error.h"
#include "tools/cli/output_file.h"
#include "tools/cli/typed_calls.h"

namespace relight {
namespace {

std::vector<Call> load_calls(const std::filesystem::path& path) {
  const auto expect = [&](bool holds) {
    check(holds, "{}: expected a list with a tuple of arguments for each call, as in [(x,), (y,)]",
          path.native());
  };
  const Value saved = load_value(path);
  expect(saved.is(Value::Tag::list));
  std::vector<Call> calls;
  for (const Value& call : saved.as_list().items) {
    expect(call.is(Value::Tag::tuple));
    calls.push_back(call.as_tuple());
  }
  return calls;
}

}  // namespace

std::vector<Call> prepare_calls(const CommonOptions& options) {
  seed_random_generator(options.seed);
  if (options.calls_file.empty()) return parse_calls(options.words, options.seed);
  if (!options.words.empty()) {
    fail("the argument {} cannot be given together with --calls", options.words.front());
  }
  return load_calls(options.calls_file);
}

Options for_interpreter(Options engine) {
  engine.jit = JitMode::off;
  engine.precompiled.clear();
  return engine;
}

void check_output(const CommonOptions& options, const std::filesystem::path& output) {
  if (output.empty()) return;
  check_writable(output);
  for (const auto& input : {options.model, options.calls_file, options.engine.precompiled})
    check(!is_same_file(output, input), "{} is an input, and would be overwritten",
          output.string());
}

}  // namespace relight
