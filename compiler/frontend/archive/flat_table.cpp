#include "compiler/frontend/archive/flat_table.h"

#include "runtime/support/error.h"

namespace relight {

FlatTable FlatTable::root(std::string_view buffer) {
  return {buffer, FlatTable(buffer, 0).follow(0)};
}

std::vector<std::string_view> FlatTable::strings(size_t field) const {
  std::vector<std::string_view> items;
  for (const size_t position : targets(field)) items.push_back(vector_at(position, 1));
  return items;
}

std::vector<FlatTable> FlatTable::tables(size_t field) const {
  std::vector<FlatTable> items;
  for (const size_t position : targets(field)) items.push_back({buffer_, position});
  return items;
}

std::string_view FlatTable::slice(size_t position, size_t size) const {
  check(position <= buffer_.size() && size <= buffer_.size() - position,
        "the flatbuffer is damaged, or cut short as by a download that did not finish");
  return buffer_.substr(position, size);
}

/// A table points to its directory, which has two sizes and then an offset for each field.
std::optional<size_t> FlatTable::find(size_t field) const {
  const size_t directory = position_ - static_cast<size_t>(read<int32_t>(position_));
  const size_t entry = (2 + field) * sizeof(uint16_t);
  const uint16_t offset = entry < read<uint16_t>(directory) ? read<uint16_t>(directory + entry) : 0;
  if (offset == 0) return std::nullopt;
  return position_ + offset;
}

size_t FlatTable::target(size_t field) const {
  const std::optional<size_t> position = find(field);
  if (!position) fail("the flatbuffer is damaged: a field is missing");
  return follow(*position);
}

std::string_view FlatTable::vector_at(size_t position, size_t item_size) const {
  return slice(position + sizeof(uint32_t), read<uint32_t>(position) * item_size);
}

std::string_view FlatTable::vector(size_t field, size_t item_size) const {
  return find(field) ? vector_at(target(field), item_size) : std::string_view();
}

std::vector<size_t> FlatTable::targets(size_t field) const {
  std::vector<size_t> positions;
  for (const uint32_t offset : numbers<uint32_t>(field)) {
    positions.push_back(target(field) + (1 + positions.size()) * sizeof(uint32_t) + offset);
  }
  return positions;
}

}  // namespace relight
