#pragma once

#include <cstdint>
#include <deque>
#include <mutex>
#include <string>
#include <thread>
#include <variant>

#include "interpreter/events.h"
#include "tools/cli/command.h"

namespace relight {

/// What `--trace` writes: the engine's events in the Trace Event Format, which Perfetto opens.
/// It is made on the thread that makes the calls, and outlives the module that it observes.
class Timeline {
 public:
  /// Fails if the file could not be written.
  explicit Timeline(const CommonOptions& common);

  /// The engine's options, with this as their observer if there is a file to write.
  Options engine_options();

  /// The module must still be there.
  void save();

 private:
  struct Label {
    std::string category;
    std::string name;
    Value details;
  };
  /// The frequent events are put into words only at the end.
  using Subject = std::variant<CodeId, const Node*, size_t>;
  struct Entry {
    Subject subject;
    Event::Clock::time_point begin;
    Event::Clock::time_point end;
    bool is_on_caller;
  };

  void add(const Event& event);
  Subject subject_of(const Event::What& what);
  Label label_of(const Subject& subject) const;

  const CommonOptions& common_;
  const std::thread::id caller_ = std::this_thread::get_id();
  const Event::Clock::time_point start_ = Event::Clock::now();

  std::mutex mutex_;
  std::deque<Entry> entries_;
  std::deque<Label> labels_;
  /// Entries refer to their nodes, even once the engine has freed their versions.
  std::deque<std::shared_ptr<const Graph>> graphs_;
  int64_t left_out_ = 0;
};

}  // namespace relight
