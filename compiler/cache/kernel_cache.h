#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

namespace relight {

/// Generated code on disk, for later processes of the same user and the same build of relight.
///
/// An entry is a file that appears by a rename, so any number of threads and processes may share
/// the folder without a lock. It is used only if it is the user's and its checksum holds. Whatever
/// goes wrong costs a compilation, and is not reported.
class KernelCache {
 public:
  /// Keeps nothing.
  KernelCache() = default;
  /// The folder is made when first needed. If `folder` is empty, the cache keeps nothing.
  KernelCache(const std::filesystem::path& folder, int64_t capacity_bytes);

  /// RELIGHT_CACHE_DIR, or else `relight` in the user's cache folder. It is empty if that variable
  /// is `off`, or the user has no home.
  static std::filesystem::path usual_folder();

  /// The code that is kept under `key`, or else what `generate` gives, which is then kept. The key
  /// names the target and the kernel.
  std::string get(std::string_view key, const std::function<std::string()>& generate) const;

  /// The counts cover this cache and its copies. Without a folder, every request is a miss.
  int64_t hits() const { return counts_->hits; }
  int64_t misses() const { return counts_->misses; }

 private:
  struct Counts {
    std::atomic<int64_t> hits = 0;
    std::atomic<int64_t> misses = 0;
  };

  std::filesystem::path entry_for(std::string_view key) const;
  /// Gives an empty string if there is no sound entry.
  std::string load(std::string_view key) const;
  void store(std::string_view key, const std::string& code) const;

  /// The folder of this user's entries, which is open to no other user.
  std::filesystem::path folder_;
  int64_t shard_capacity_ = 0;
  std::shared_ptr<Counts> counts_ = std::make_shared<Counts>();
};

}  // namespace relight
