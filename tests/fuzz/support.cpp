#include "tests/fuzz/support.h"

#include <map>

#include "compiler/frontend/archive/zip.h"
#include "interpreter/module/module.h"
#include "runtime/support/error.h"

namespace relight::fuzz {

std::string as_file(std::string_view input) {
  constexpr std::string_view opener = "<<<";
  constexpr std::string_view closer = ">>>";
  if (!input.starts_with(opener)) return std::string(input);

  const auto take_until = [&](std::string_view mark) {
    const std::string_view taken = input.substr(0, input.find(mark));
    input.remove_prefix(std::min(taken.size() + mark.size(), input.size()));
    return taken;
  };
  std::map<std::string_view, std::string_view> distinct;
  for (take_until(opener); !input.empty();) {
    const std::string_view name = take_until(closer);
    distinct[name] = take_until(opener);
  }
  std::vector<ZipMember> members;
  members.reserve(distinct.size());
  for (const auto& [name, contents] : distinct) members.push_back({std::string(name), contents});
  try {
    return write_zip(members);
  } catch (const Error&) {
    return {};
  }
}

void load_model(std::string_view file) {
  const Options options = {
      .threads = 1, .use_cache = false, .memory_limit = size_t{64} << 20, .time_limit = 1};
  try {
    Module module(std::as_bytes(std::span(file)), options);
    for (const std::string& name : module.method_names()) module.method(name);
    // NOLINTBEGIN(bugprone-empty-catch): a refusal is what is hoped for.
  } catch (const Error&) {
  } catch (const Interrupted&) {
  }
  // NOLINTEND(bugprone-empty-catch)
}

}  // namespace relight::fuzz
