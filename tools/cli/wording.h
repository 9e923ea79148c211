#pragma once

// The words in which reports, timelines and drawings speak of a program. Shapes are written as
// arguments are: `f32[1,512]`.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "interpreter/events.h"

namespace relight {

/// A time with its unit, such as `41.20 us`.
std::string duration_text(double seconds);
double seconds_between(Event::Clock::time_point begin, Event::Clock::time_point end);

/// A count with its noun, such as `1 call` or `3 calls`.
std::string counted(int64_t count, std::string_view noun);

/// The counts in words, such as `5 kernels compiled, 2 from the cache`.
std::string kernel_counts_text(const CompilerStats& stats);

/// A name such as `forward, version 2`.
std::string code_name(std::string_view method, CodeId code);

/// The operator, or those of a fusion group: `sin, 4 mul, add`.
std::string operators_text(const Node* node);

/// The dtype and the sizes, without the strides.
std::string shape_text(const SymLayout& layout);
/// A layout or an integer if that is known, and otherwise the type.
std::string fact_text(const Var* var);
/// The tensors that a node gives or a group writes, with commas between.
std::string results_text(const Node* node);
/// The guess in words, which is empty where the profile suggests nothing.
std::string guess_text(const Guess& guess);

/// What a guard lets pass, and what one was given instead.
std::string expectation_text(const Node* guard);
std::string sighting_text(const Event::BailedOut& bailout);

struct SourceLine {
  /// The file and the line, such as `model.py:12`.
  std::string place;
  std::string text;

  bool operator==(const SourceLine&) const = default;
};

/// Where the node came from, or a group's members did. For code of `torch.nn`, that is the line of
/// the model that called it.
std::vector<SourceLine> source_lines(const Node* node);
/// The node's `source_lines`, each with its place and its text on a line of its own.
std::string source_text(const Node* node);
/// The place of the first of the node's `source_lines`, or an empty string.
std::string place_of(const Node* node);

}  // namespace relight
