#include "tools/command.h"

#include "compiler/frontend/archive/saved_value.h"
#include "runtime/containers.h"
#include "runtime/error.h"
#include "tools/typed_calls.h"

namespace relight {
namespace {

std::vector<Arguments> load_calls(const std::filesystem::path& path) {
  const auto expect = [&](const Value& value, Value::Tag tag) -> const Value& {
    if (value.is(tag)) return value;
    fail("{}: expected a list with a tuple of arguments for each call, such as [(x,), (y,)]",
         path.string());
  };
  const Value saved = load_value(path);
  std::vector<Arguments> calls;
  for (const Value& call : expect(saved, Value::Tag::list).as_list().items) {
    calls.push_back(expect(call, Value::Tag::tuple).as_tuple());
  }
  return calls;
}

}  // namespace

std::vector<Arguments> prepare_calls(const CommonOptions& options) {
  if (options.calls_file.empty()) return parse_calls(options.words, options.seed);
  if (!options.words.empty()) {
    fail("the argument {} cannot be given together with --calls", options.words.front());
  }
  return load_calls(options.calls_file);
}

}  // namespace relight
