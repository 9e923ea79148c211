// The archives of `torch.export.save`, whose graph is JSON.

#include <algorithm>
#include <array>
#include <random>

#include "tests/fuzz/support.h"

using namespace relight;

namespace {

constexpr std::string_view end_of_key = "\": ";
constexpr std::array oddities = {
    "-1", "0", "1", "9223372036854775807", "-9223372036854775808", "null", "[]", "{}", "\"\""};

/// The JSON value that follows the first `key` from `start` on, or nothing.
std::string_view value_after(std::string_view text, std::string_view key, size_t start) {
  const size_t found = text.find(key, start);
  const std::string_view rest = text.substr(found == text.npos ? text.size() : found + key.size());
  size_t length = 0;
  for (int depth = 0; length < rest.size(); ++length) {
    const char letter = rest[length];
    if (letter == '[' || letter == '{') ++depth;
    if (depth == 0 && (letter == ',' || letter == ']' || letter == '}')) break;
    if (letter == ']' || letter == '}') --depth;
  }
  return rest.substr(0, length);
}

}  // namespace

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  fuzz::load_model(fuzz::as_file(fuzz::as_text(data, size)));
  return 0;
}

/// Most changes of bytes only break the JSON. So this mostly replaces one whole value: with another
/// that has the same key, with an oddity, or with a mutation of itself.
size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  std::minstd_rand random(seed);
  const std::string_view text = fuzz::as_text(data, size);
  const std::string_view target = value_after(text, end_of_key, random() % (size + 1));
  const size_t start = target.data() - text.data();
  if (target.empty() || random() % 8 == 0) return LLVMFuzzerMutate(data, size, room);

  std::string replacement(target);
  if (const auto choice = random() % 4; choice == 0) {
    replacement = oddities[random() % oddities.size()];
  } else if (choice == 1) {
    replacement.resize(target.size() + 16);
    replacement.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(replacement.data()),
                                        target.size(), replacement.size()));
  } else {
    const std::string_view before = text.substr(0, start);
    const std::string_view key =
        before.substr(text.substr(0, start - end_of_key.size()).rfind('"') + 1);
    replacement = value_after(text, key, random() % size);
    if (replacement.empty()) replacement = value_after(text, key, 0);
  }
  const std::string mutated = std::string(text).replace(start, target.size(), replacement);
  return std::copy_n(mutated.data(), std::min(mutated.size(), room), data) - data;
}
