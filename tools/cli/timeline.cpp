#include "tools/cli/timeline.h"

#include <iterator>
#include <map>

#include <fmt/format.h>

#include "compiler/kernel/kernel.h"
#include "runtime/support/overloaded.h"
#include "tools/cli/json.h"
#include "tools/cli/output_file.h"
#include "tools/cli/wording.h"

namespace relight {
namespace {

/// Events of calls beyond these are left out, which keeps the file to some tens of megabytes.
constexpr size_t most_entries = 200'000;
constexpr int caller_track = 1;
constexpr int compiler_track = 2;

bool belongs_to_a_call(const Event::What& what) {
  return std::holds_alternative<Event::Ran>(what) || std::holds_alternative<Event::Stepped>(what) ||
         std::holds_alternative<Event::BailedOut>(what);
}

std::string naming(const char* what, int track, const std::string& name) {
  return to_json(record({{"ph", std::string("M")},
                         {"name", std::string(what)},
                         {"pid", 1},
                         {"tid", track},
                         {"args", record({{"name", name}})}}));
}

}  // namespace

Timeline::Timeline(const CommonOptions& common) : common_(common) {
  check_output(common, common.trace_file);
}

Options Timeline::engine_options() {
  Options options = common_.engine;
  if (!common_.trace_file.empty()) options.observer = [this](const Event& event) { add(event); };
  return options;
}

void Timeline::add(const Event& event) {
  if (std::holds_alternative<Event::BeganCompiling>(event.what)) return;
  const std::lock_guard lock(mutex_);
  if (entries_.size() >= most_entries && belongs_to_a_call(event.what)) {
    ++left_out_;
    return;
  }
  entries_.push_back(
      {subject_of(event.what), event.begin, event.end, std::this_thread::get_id() == caller_});
}

Timeline::Subject Timeline::subject_of(const Event::What& what) {
  const auto labelled = [&](Label label) {
    labels_.push_back(std::move(label));
    return Subject(labels_.size() - 1);
  };
  return std::visit(
      Overloaded{
          [](const Event::Ran& run) { return Subject(run.code); },
          [](const Event::Stepped& step) { return Subject(step.node); },
          [&](const Event::BailedOut& bailout) {
            return labelled({"bailout", "bailout",
                             record({{"expected", expectation_text(bailout.guard)},
                                     {"seen", sighting_text(bailout)},
                                     {"source", source_text(bailout.guard)}})});
          },
          [](const Event::BeganCompiling&) { return Subject(); },
          [&](const Event::RanPass& pass) { return labelled({"pass", std::string(pass.name)}); },
          [&](const Event::LoadedKernel& loaded) {
            return labelled(
                {loaded.was_cached ? "cache" : "codegen", describe_kernel(*loaded.kernel)});
          },
          [&](const Event::Compiled& compiled) {
            graphs_.push_back(compiled.graph);
            return labelled({"compilation", "compile " + code_name(common_.method, compiled.code),
                             record({{"class", compiled.report->call_class},
                                     {"why", std::string(compiled.report->why_built)}})});
          },
          [&](const Event::Freed& freed) {
            return labelled({"freed", "free " + code_name(common_.method, freed.code),
                             record({{"calls", freed.calls}, {"why", std::string(freed.reason)}})});
          },
      },
      what);
}

Timeline::Label Timeline::label_of(const Subject& subject) const {
  return std::visit(
      Overloaded{
          [&](CodeId code) -> Label {
            return {code.version == 0 ? "interpreted" : "optimized",
                    code_name(common_.method, code)};
          },
          [](const Node* node) -> Label {
            return {node->op() == nullptr ? "kernel" : "operator", operators_text(node),
                    record({{"results", results_text(node)}, {"source", source_text(node)}})};
          },
          [&](size_t index) { return labels_[index]; },
      },
      subject);
}

void Timeline::save() {
  if (common_.trace_file.empty()) return;
  const std::lock_guard lock(mutex_);
  std::string text =
      fmt::format("{{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{},\n{},\n{}",
                  naming("process_name", caller_track, common_.model.filename().string()),
                  naming("thread_name", caller_track, "calls"),
                  naming("thread_name", compiler_track, "compiler"));

  std::map<Subject, std::string> fields_of;
  for (const auto& [subject, begin, end, is_on_caller] : entries_) {
    const auto [fields, is_new] = fields_of.try_emplace(subject);
    if (is_new) {
      const auto [category, name, details] = label_of(subject);
      fields->second =
          fmt::format(R"("cat":"{}","name":{},"args":{},"ph":{})", category, to_json(name),
                      details.is_none() ? "{}" : to_json(details),
                      category == "bailout" || category == "freed" ? R"("i","s":"t")" : R"("X")");
    }
    fmt::format_to(std::back_inserter(text),
                   ",\n{{{},\"pid\":1,\"tid\":{},\"ts\":{:.3f},\"dur\":{:.3f}}}", fields->second,
                   is_on_caller ? caller_track : compiler_track,
                   seconds_between(start_, begin) * 1e6, seconds_between(begin, end) * 1e6);
  }
  write_file(common_.trace_file, text + "\n]}\n");
  if (left_out_ > 0) {
    fmt::print(stderr, "relight: the trace is full, and lacks the last {} of the calls\n",
               counted(left_out_, "event"));
  }
}

}  // namespace relight
