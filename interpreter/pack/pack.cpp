// A pack's file has three lines of text, which every build understands, and then the rest in
// cereal's binary form. The lines are a title, the digest of all that follows it, and the build.

#include "interpreter/pack/pack.h"

#include <fstream>
#include <sstream>

#include <cereal/archives/binary.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/set.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/variant.hpp>
#include <cereal/types/vector.hpp>

#include "compiler/cache/build_name.h"
#include "compiler/target/named_targets.h"
#include "runtime/support/digest.h"
#include "runtime/support/error.h"
#include "runtime/support/overloaded.h"

namespace relight {
namespace {

constexpr std::string_view title = "relight pack\n";

/// The values that a profile guesses, and the keys that lead into an argument.
using Literal = std::variant<std::monostate, bool, int64_t, double, Device, std::string>;

}  // namespace

// cereal finds these by their arguments' namespace.
// NOLINTBEGIN(misc-use-internal-linkage)

/// A plain parameter would also take all that converts to a value.
template <class Archive, std::same_as<Value> Exactly>
void save(Archive& archive, const Exactly& value) {
  Literal literal;
  if (value.is(Value::Tag::boolean)) literal = value.as_bool();
  if (value.is(Value::Tag::integer)) literal = value.as_int();
  if (value.is(Value::Tag::floating)) literal = value.as_float();
  if (value.is(Value::Tag::device)) literal = value.as_device();
  if (value.is(Value::Tag::string)) literal = value.as_string();
  check(literal.index() > 0 || value.is_none(), "a pack cannot hold a {}", value.type()->str());
  archive(literal);
}

template <class Archive>
void load(Archive& archive, Value& value) {
  Literal literal;
  archive(literal);
  std::visit(Overloaded{[](std::monostate) {}, [&](const auto& plain) { value = plain; }}, literal);
}

template <class Archive>
void serialize(Archive& archive, Interval& interval) {
  archive(interval.min, interval.max);
}

template <class Archive>
void serialize(Archive& archive, Spread& spread) {
  archive(spread.min, spread.max, spread.typical, spread.latest, spread.history);
}

template <class Archive>
void serialize(Archive& archive, TensorGuess& guess) {
  std::optional<std::vector<int64_t>> order;
  if (guess.order) order.emplace(guess.order->begin(), guess.order->end());
  archive(guess.dtype, guess.sizes, order, guess.strides, guess.has_rivals, guess.is_on_host,
          guess.role);
  if (order) guess.order.emplace(order->begin(), order->end());
}

template <class Archive>
void serialize(Archive&, Unreached&) {}

template <class Archive>
void serialize(Archive& archive, Caution& caution) {
  archive(caution.scrutiny, caution.splits_calls, caution.erratic_sites);
}

template <class Archive>
void serialize(Archive& archive, SavedSplit::Operand& operand) {
  auto& [probe, values] = operand.bound;
  archive(probe.parameter, probe.path, probe.part, probe.dim, values, operand.symbol, operand.hint);
}

template <class Archive>
void serialize(Archive& archive, SavedSplit& split) {
  archive(split.condition, split.operands);
}

template <class Archive>
void serialize(Archive& archive, SavedTrack& track) {
  archive(track.resume_index, track.key, track.description, track.profile, track.splits,
          track.has_version, track.split, track.parent);
}

template <class Archive>
void serialize(Archive& archive, SavedMethod& method) {
  archive(method.fingerprint, method.tracks);
}

template <class Archive>
void serialize(Archive& archive, Pack& pack) {
  archive(pack.model, pack.target, pack.threads, pack.variables, pack.methods, pack.image.bytes,
          pack.image.functions, pack.image.imports);
}

// NOLINTEND(misc-use-internal-linkage)

namespace {

Pack decode(std::istream& file) {
  std::string start(title.size(), '\0');
  file.read(start.data(), std::ssize(start));
  check(start == title, "it is not a pack that `relight compile` wrote");

  std::string checksum;
  std::stringstream rest;
  std::getline(file, checksum) >> rest.rdbuf();
  check(digest(rest.view()) == checksum, "the pack is damaged or cut short");

  std::string build;
  std::getline(rest, build);
  check(build == build_name(), "the pack was made by relight {}, and this is {}", build,
        build_name());

  Pack pack;
  cereal::BinaryInputArchive{rest}(pack);
  return pack;
}

}  // namespace

Target Pack::schedules() const {
  Target chosen = find_target(target).target;
  chosen.threads = threads;
  return chosen;
}

std::string encode_pack(const Pack& pack) {
  std::ostringstream rest;
  rest << build_name() << '\n';
  cereal::BinaryOutputArchive{rest}(pack);
  return fmt::format("{}{}\n{}", title, digest(rest.view()), rest.view());
}

Pack read_pack(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) fail("{}: {}", path.string(), std::generic_category().message(errno));
  try {
    return decode(file);
  } catch (const Error& error) {
    fail("{}: {}; make it again with `relight compile`", path.string(), error.what());
  }
}

}  // namespace relight
