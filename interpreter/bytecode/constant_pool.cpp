#include "interpreter/bytecode/constant_pool.h"

#include <algorithm>
#include <string_view>

#include <boost/container_hash/hash.hpp>

namespace relight {
namespace {

/// This many pieces are enough to tell weights apart, and spare a first compilation a pass over
/// every byte.
constexpr size_t sampled_pieces = 16;
constexpr size_t piece_bytes = 64;

std::string_view bytes_of(const Storage& storage) {
  return {reinterpret_cast<const char*>(storage.data()), storage.size()};
}

size_t hash_sample(std::string_view bytes) {
  size_t hash = bytes.size();
  const size_t step = std::max(bytes.size() / sampled_pieces, piece_bytes);
  for (size_t start = 0; start < bytes.size(); start += step)
    boost::hash_combine(hash, std::hash<std::string_view>()(bytes.substr(start, piece_bytes)));
  return hash;
}

}  // namespace

Tensor ConstantPool::share(const Tensor& constant) {
  const Ref<Storage>& own = constant.storage();
  const size_t hash = hash_sample(bytes_of(*own));
  const auto [first, last] = storages_.equal_range(hash);
  const auto equal = std::find_if(first, last, [&](const auto& entry) {
    return entry.second == own || bytes_of(*entry.second) == bytes_of(*own);
  });
  if (equal != last) return {equal->second, constant.layout()};
  storages_.emplace(hash, own);
  return constant;
}

void ConstantPool::release_unused() {
  std::erase_if(storages_, [](const auto& entry) { return entry.second->is_unique(); });
}

}  // namespace relight
