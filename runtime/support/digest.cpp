#include "runtime/support/digest.h"

#include <fstream>
#include <vector>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "runtime/support/error.h"

namespace relight {
namespace {

std::string in_hexadecimal(XXH128_hash_t hash) {
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

}  // namespace

std::string digest(std::string_view bytes) {
  return in_hexadecimal(XXH3_128bits(bytes.data(), bytes.size()));
}

std::string digest_of_file(const std::filesystem::path& path) {
  std::ifstream file(path, std::ios::binary);
  std::vector<char> chunk(size_t{64} << 10);
  XXH3_state_t state;
  XXH3_128bits_reset(&state);
  while (file.read(chunk.data(), std::ssize(chunk)).gcount() > 0)
    XXH3_128bits_update(&state, chunk.data(), file.gcount());
  check(file.eof(), "{}: it cannot be read", path.string());
  return in_hexadecimal(XXH3_128bits_digest(&state));
}

}  // namespace relight
