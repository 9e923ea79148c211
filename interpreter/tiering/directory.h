#pragma once

#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <string_view>
#include <vector>

#include <boost/container/flat_map.hpp>

#include "interpreter/module/published.h"
#include "interpreter/tiering/fork.h"
#include "interpreter/tiering/heat.h"
#include "interpreter/tiering/version.h"

namespace relight {

/// A method's tracks and their versions, within a budget of memory. A search takes no lock and no
/// memory, as each edit publishes a new table.
class Directory {
 public:
  /// Which niches a search may end in.
  enum class Niches : uint8_t { all, unless_rehearsed, none };

  /// A version if the track has one, and otherwise the track if there is one.
  struct Found {
    std::shared_ptr<Version> version;
    std::shared_ptr<Track> track;
  };

  explicit Directory(size_t most_versions) : most_versions_(most_versions) {}

  /// Starts at the class with this key, and follows the forks that take the arguments.
  Found find(ClassKey key, std::span<const Value> arguments, const AttributeSettings* settings,
             Niches niches) const;
  Found find(ClassKey key) const;
  bool contains(ClassKey key) const {
    return Published<Table>::Reader(table_).get()->contains(key);
  }

  /// Whether a track with this heat would get a place, if need be that of a colder one without
  /// code.
  bool has_room(int64_t heat, const HeatTable& heats) const;
  /// Returns the track that now has the key, which is another if another thread came first.
  std::shared_ptr<Track> add(std::shared_ptr<Track> track, const HeatTable& heats);
  /// Returns false if another thread has added the fork or removed its parent.
  bool add_fork(const Track& parent, Fork fork, std::shared_ptr<Track> child);

  /// Retires the track's earlier version, and those least recently used that no longer fit.
  void publish(std::shared_ptr<Version> version);
  void retire(const Version& version, std::string_view reason);
  /// Retires the versions whose settings no module has any more, and if asked, those that have
  /// folded a constant which has been written since. Returns whether there were any.
  bool retire_stale(bool also_outdated);
  /// Gives up the retired versions that no run is in. The caller is their last owner.
  std::vector<std::shared_ptr<Version>> take_unused();

  /// Visits the track of each class that has code or forks, and then those behind its splits.
  using Visitor = std::function<void(Track&, bool has_version, const Fork* split, ClassKey parent)>;
  void visit_classes(const Visitor& visit) const;

  /// Reports on the versions that exist and the latest that were freed, in the order of their
  /// numbers.
  std::vector<VersionReport> reports() const;

 private:
  /// The edit that found an entry's runs to have grown, and by how many.
  using LastUse = std::pair<int64_t, int64_t>;
  struct Entry {
    std::shared_ptr<Track> track;
    std::shared_ptr<Version> version;
    /// Splits come first, and then niches from the newest on.
    std::vector<std::shared_ptr<const Fork>> forks;
    /// How many runs it had at the latest edit.
    int64_t runs = 0;
    LastUse last_use;
  };
  using Table = boost::container::flat_map<ClassKey, Entry>;
  class Edit;

  static void visit_splits(const Table& table, const Entry& parent, const Visitor& visit);
  static Found found_in(const Entry& entry);
  /// The end of the table if there is room for another track without code, or none can go.
  static Table::const_iterator coldest_without_code(const Table& table, const HeatTable& heats);

  const size_t most_versions_;
  Published<Table> table_{std::make_unique<Table>()};

  /// Guards edits, and all that follows.
  mutable std::mutex mutex_;
  int64_t edits_ = 0;
  std::vector<std::shared_ptr<Version>> retired_;
  std::deque<VersionReport> freed_;
};

}  // namespace relight
