#pragma once

// Reads FlatBuffers without a generated schema. Every read is checked against the buffer's end.

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

namespace relight {

/// Fields go by their position in the schema. An absent one is zero or empty.
class FlatTable {
 public:
  static FlatTable root(std::string_view buffer);

  template <class T>
  T number(size_t field) const {
    const std::optional<size_t> position = find(field);
    return position ? read<T>(*position) : T{};
  }
  /// Reads a struct whose one member is a `T`, as a union holds it.
  template <class T>
  T boxed(size_t field) const {
    return read<T>(target(field));
  }
  template <class T>
  std::vector<T> numbers(size_t field) const {
    const std::string_view bytes = vector(field, sizeof(T));
    std::vector<T> items(bytes.size() / sizeof(T));
    bytes.copy(reinterpret_cast<char*>(items.data()), bytes.size());
    return items;
  }
  /// The contents of a string or of a vector of bytes.
  std::string_view bytes(size_t field) const { return vector(field, 1); }
  std::vector<std::string_view> strings(size_t field) const;
  /// Fails if the field is absent.
  FlatTable table(size_t field) const { return {buffer_, target(field)}; }
  std::vector<FlatTable> tables(size_t field) const;

 private:
  FlatTable(std::string_view buffer, size_t position) : buffer_(buffer), position_(position) {}

  template <class T>
  T read(size_t position) const {
    T number{};
    slice(position, sizeof(T)).copy(reinterpret_cast<char*>(&number), sizeof(T));
    return number;
  }
  std::string_view slice(size_t position, size_t size) const;
  size_t follow(size_t position) const { return position + read<uint32_t>(position); }
  std::optional<size_t> find(size_t field) const;
  size_t target(size_t field) const;
  std::string_view vector_at(size_t position, size_t item_size) const;
  std::string_view vector(size_t field, size_t item_size) const;
  /// Where the items of a vector of offsets lead.
  std::vector<size_t> targets(size_t field) const;

  std::string_view buffer_;
  size_t position_;
};

}  // namespace relight
