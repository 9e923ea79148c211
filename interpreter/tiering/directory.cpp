#include "interpreter/tiering/directory.h"

#include <algorithm>
#include <unordered_set>

namespace relight {
namespace {

constexpr size_t most_tracks_without_code = 64;
/// All versions together may hold this much, plus a multiple of what the largest of them does.
constexpr size_t bytes_for_any_method = size_t{64} << 20;
constexpr size_t multiple_of_largest_version = 4;
constexpr size_t most_reports_of_freed = 64;

VersionReport report_of(const Version& version) {
  VersionReport report = version.report;
  report.calls = version.runs;
  return report;
}

}  // namespace

/// A copy of the table, which replaces the original when this dies.
class Directory::Edit {
 public:
  explicit Edit(Directory& directory)
      : directory_(directory),
        lock_(directory.mutex_),
        table_(std::make_unique<Table>(*Published<Table>::Reader(directory.table_).get())) {
    ++directory.edits_;
    // Runs only count themselves, and leave it to edits to find out who has been used.
    for (auto& [key, entry] : *table_) {
      const int64_t runs = entry.version ? entry.version->runs : entry.track->unserved_runs;
      if (runs != entry.runs) entry.last_use = {directory.edits_, runs - entry.runs};
      entry.runs = runs;
    }
  }
  Edit(const Edit&) = delete;
  Edit& operator=(const Edit&) = delete;
  ~Edit() { directory_.table_.replace(std::move(table_)); }

  Table& table() { return *table_; }

  /// Gives null if the track has lost its place.
  Entry* entry_of(const Track& track) {
    const auto found = table_->find(track.key);
    return found != table_->end() && found->second.track.get() == &track ? &found->second : nullptr;
  }

  void retire(std::shared_ptr<Version> version, std::string_view reason) {
    if (version == nullptr) return;
    version->report.why_freed = reason;
    version->is_retired = true;
    directory_.retired_.push_back(std::move(version));
  }

  /// Removes a track with its version, with the fork that leads to it and with all behind its own.
  void remove(ClassKey key, std::string_view reason) {
    const auto found = table_->find(key);
    if (found == table_->end()) return;
    const Entry removed = std::move(found->second);
    table_->erase(found);
    retire(removed.version, reason);
    for (auto& [other, entry] : *table_)
      std::erase_if(entry.forks, [&](const auto& fork) { return fork->key() == key; });
    for (const auto& fork : removed.forks) remove(fork->key(), reason);
  }

  /// A track goes with its version, so that its class starts afresh if it comes back.
  void evict_while_over_budget(const Version& newest) {
    constexpr std::string_view reason = "it had gone unused longest, and memory was needed";
    while (is_over_budget()) {
      Entry* oldest = nullptr;
      const auto worth = [&](const Entry& entry) {
        return std::pair(last_use(entry), -entry.track->depth);
      };
      for (auto& [key, entry] : *table_) {
        if (!counts(entry) || entry.version.get() == &newest) continue;
        if (oldest == nullptr || worth(entry) < worth(*oldest)) oldest = &entry;
      }
      if (oldest == nullptr) return;
      if (oldest->forks.empty() || oldest->track->is_niche) {
        remove(oldest->track->key, reason);
      } else {
        retire(std::move(oldest->version), reason);
      }
    }
  }

 private:
  static bool counts(const Entry& entry) { return entry.version && !entry.track->is_rehearsed; }

  /// A version is the fallback of its niches, and so is in use while they are.
  LastUse last_use(const Entry& entry) const {
    LastUse latest = entry.last_use;
    for (const auto& fork : entry.forks) {
      if (!fork->is_split()) latest = std::max(latest, last_use(table_->at(fork->key())));
    }
    return latest;
  }

  bool is_over_budget() const {
    std::unordered_set<const Storage*> counted;
    size_t versions = 0, total = 0, largest = 0;
    for (const auto& [key, entry] : *table_) {
      if (!counts(entry)) continue;
      ++versions;
      size_t bytes = entry.version->own_bytes;
      total += bytes;
      for (const Storage* constant : entry.version->shared_constants) {
        bytes += constant->size();
        if (counted.insert(constant).second) total += constant->size();
      }
      largest = std::max(largest, bytes);
    }
    return versions > directory_.most_versions_ ||
           total > bytes_for_any_method + multiple_of_largest_version * largest;
  }

  Directory& directory_;
  const ForkDelay delay_;
  const std::lock_guard<std::mutex> lock_;
  std::unique_ptr<Table> table_;
};

Directory::Found Directory::found_in(const Entry& entry) {
  return entry.version ? Found{entry.version} : Found{nullptr, entry.track};
}

Directory::Found Directory::find(ClassKey key, std::span<const Value> arguments,
                                 const AttributeSettings* settings, Niches niches) const {
  const Published<Table>::Reader reader(table_);
  const Table& table = *reader.get();
  const auto found = table.find(key);
  if (found == table.end()) return {};
  const Entry* entry = &found->second;
  const auto is_taken = [&](const std::shared_ptr<const Fork>& fork) {
    const bool skips_niches = niches == Niches::none ||
                              (niches == Niches::unless_rehearsed && entry->track->is_rehearsed);
    // Until a niche has code, its runs are served by the wider version.
    return (fork->is_split() || (!skips_niches && table.at(fork->key()).version)) &&
           fork->takes(arguments, settings);
  };
  while (true) {
    const auto fork = std::ranges::find_if(entry->forks, is_taken);
    if (fork == entry->forks.end()) break;
    entry = &table.at((*fork)->key());
  }
  // No guard checks the settings, so a collision of keys must not lead to another's.
  const int64_t folded = entry->track->settings_id;
  return folded == 0 || (settings != nullptr && settings->includes(folded)) ? found_in(*entry)
                                                                            : Found();
}

Directory::Found Directory::find(ClassKey key) const {
  const Published<Table>::Reader reader(table_);
  const auto found = reader.get()->find(key);
  return found != reader.get()->end() ? found_in(found->second) : Found();
}

Directory::Table::const_iterator Directory::coldest_without_code(const Table& table,
                                                                 const HeatTable& heats) {
  size_t count = 0;
  auto coldest = table.end();
  for (auto each = table.begin(); each != table.end(); ++each) {
    const Entry& entry = each->second;
    if (entry.version || !entry.forks.empty() || entry.track->is_rehearsed ||
        entry.track->state == Track::State::compiling) {
      continue;
    }
    ++count;
    if (coldest == table.end() || heats.heat(each->first) < heats.heat(coldest->first))
      coldest = each;
  }
  return count >= most_tracks_without_code ? coldest : table.end();
}

bool Directory::has_room(int64_t heat, const HeatTable& heats) const {
  const Published<Table>::Reader reader(table_);
  if (reader.get()->size() < most_tracks_without_code) return true;
  // Most of the classes that a full table turns away are seen once, and are not worth a search.
  if (heat <= 1) return false;
  const auto coldest = coldest_without_code(*reader.get(), heats);
  return coldest == reader.get()->end() || heats.heat(coldest->first) < heat;
}

std::shared_ptr<Track> Directory::add(std::shared_ptr<Track> track, const HeatTable& heats) {
  Edit edit(*this);
  Table& table = edit.table();
  for (auto coldest = coldest_without_code(table, heats); coldest != table.end();
       coldest = coldest_without_code(table, heats)) {
    edit.remove(coldest->first, "");
  }
  const ClassKey key = track->key;
  return table.try_emplace(key, Entry{std::move(track)}).first->second.track;
}

bool Directory::add_fork(const Track& parent, Fork fork, std::shared_ptr<Track> child) {
  Edit edit(*this);
  Entry* entry = edit.entry_of(parent);
  if (entry == nullptr || edit.table().contains(fork.key())) return false;
  const auto first_niche = std::ranges::find(entry->forks, false, &Fork::is_split);
  const ClassKey key = fork.key();
  entry->forks.insert(first_niche, std::make_shared<Fork>(std::move(fork)));
  edit.table().emplace(key, Entry{std::move(child)});
  return true;
}

void Directory::publish(std::shared_ptr<Version> version) {
  Edit edit(*this);
  Entry* entry = edit.entry_of(*version->track);
  if (entry == nullptr) return edit.retire(std::move(version), "its class had gone out of use");
  edit.retire(std::exchange(entry->version, version), "it was replaced");
  entry->runs = 0;
  entry->last_use = {edits_, INT64_MAX};
  edit.evict_while_over_budget(*version);
}

void Directory::retire(const Version& version, std::string_view reason) {
  Edit edit(*this);
  if (Entry* entry = edit.entry_of(*version.track); entry && entry->version.get() == &version)
    edit.retire(std::move(entry->version), reason);
}

bool Directory::retire_stale(bool also_outdated) {
  const auto is_stale = [&](const Table::value_type& item) {
    const Entry& entry = item.second;
    const bool is_outdated = also_outdated && entry.version && entry.version->is_outdated();
    return is_outdated || (entry.track->settings_id != 0 && entry.track->settings.expired());
  };
  if (std::ranges::none_of(*Published<Table>::Reader(table_).get(), is_stale)) return false;

  constexpr std::string_view reason = "an attribute that it had folded was set";
  Edit edit(*this);
  std::vector<ClassKey> niches;
  for (Table::value_type& item : edit.table()) {
    if (!is_stale(item)) continue;
    if (Entry& entry = item.second; entry.track->is_niche) {
      niches.push_back(item.first);
    } else {
      entry.track->is_outdated = true;
      edit.retire(std::move(entry.version), reason);
    }
  }
  for (const ClassKey key : niches) edit.remove(key, reason);
  return true;
}

std::vector<std::shared_ptr<Version>> Directory::take_unused() {
  const std::lock_guard lock(mutex_);
  const auto unused = std::ranges::stable_partition(
      retired_, [](const std::shared_ptr<Version>& version) { return version.use_count() > 1; });
  std::vector<std::shared_ptr<Version>> taken(std::make_move_iterator(unused.begin()),
                                              std::make_move_iterator(unused.end()));
  retired_.erase(unused.begin(), unused.end());
  for (const std::shared_ptr<Version>& version : taken) {
    if (freed_.size() == most_reports_of_freed) freed_.pop_front();
    freed_.push_back(report_of(*version));
  }
  return taken;
}

void Directory::visit_classes(const Visitor& visit) const {
  const Published<Table>::Reader reader(table_);
  for (const auto& [key, entry] : *reader.get()) {
    if (entry.track->depth > 0 || entry.track->is_family || (!entry.version && entry.forks.empty()))
      continue;
    visit(*entry.track, entry.version != nullptr, nullptr, 0);
    visit_splits(*reader.get(), entry, visit);
  }
}

void Directory::visit_splits(const Table& table, const Entry& parent, const Visitor& visit) {
  for (const auto& fork : parent.forks) {
    if (!fork->is_split()) continue;
    const Entry& child = table.at(fork->key());
    visit(*child.track, child.version != nullptr, fork.get(), parent.track->key);
    visit_splits(table, child, visit);
  }
}

std::vector<VersionReport> Directory::reports() const {
  const ForkDelay delay;
  const std::lock_guard lock(mutex_);
  std::vector<VersionReport> all(freed_.begin(), freed_.end());
  for (const std::shared_ptr<Version>& version : retired_) all.push_back(report_of(*version));
  for (const Published<Table>::Reader reader(table_); const auto& [key, entry] : *reader.get()) {
    if (entry.version) all.push_back(report_of(*entry.version));
  }
  std::ranges::sort(all, {}, &VersionReport::number);
  return all;
}

}  // namespace relight
