#include "tools/cli/stress/shrink.h"

#include <algorithm>
#include <cctype>
#include <sstream>

namespace relight::stress {
namespace {

using Lines = std::vector<std::string>;

Lines split_lines(const std::string& source) {
  Lines lines;
  std::istringstream stream(source);
  for (std::string line; std::getline(stream, line);) lines.push_back(line);
  return lines;
}

/// Empty lines belong to whatever is above them.
size_t indent_of(const std::string& line) { return line.find_first_not_of(' '); }

/// The end of the line's block, or just of the line.
size_t block_end(const Lines& lines, size_t first) {
  size_t end = first + 1;
  while (end < lines.size() && indent_of(lines[end]) > indent_of(lines[first])) ++end;
  return end;
}

std::string with_replaced(const Lines& lines, size_t first, size_t end, const Lines& others) {
  std::string source;
  for (size_t index = 0; index < first; ++index) source += lines[index] + "\n";
  for (const std::string& line : others) source += line + "\n";
  for (size_t index = end; index < lines.size(); ++index) source += lines[index] + "\n";
  return source;
}

bool is_in_name(char letter) { return std::isalnum(letter) != 0 || letter == '_'; }

/// The bracket that closes the one at `open`.
size_t closing(const std::string& line, size_t open) {
  int depth = 0;
  for (size_t at = open; at < line.size(); ++at) {
    depth += line[at] == '(' || line[at] == '[' ? 1 : 0;
    if ((line[at] == ')' || line[at] == ']') && --depth == 0) return at;
  }
  return line.size() - 1;
}

/// The line without one method call, subscript, bracketed expression or returned item.
Lines simpler_lines(const std::string& line) {
  Lines simpler;
  const auto put = [&](size_t first, size_t end, const std::string& text) {
    simpler.push_back(line.substr(0, first) + text + line.substr(end));
  };
  for (size_t open = 0; open < line.size(); ++open) {
    if (line[open] != '(' && line[open] != '[') continue;
    const size_t end = closing(line, open) + 1;
    size_t name = open;
    while (name > 0 && is_in_name(line[name - 1])) --name;
    if (line[open] == '[') {
      put(open, end, "");
    } else if (!line.substr(0, name).ends_with('.')) {
      for (const char* variable : {"a", "b", "c"}) put(name, end, variable);
    } else if (line.substr(0, name).ends_with("torch.")) {
      for (const char* variable : {"a", "c"}) put(line.rfind("torch.", name), end, variable);
      put(line.rfind("torch.", name), open, "");
    } else {
      put(name - 1, end, "");
    }
  }
  if (line.find("return ") != std::string::npos) {
    if (const size_t last = line.rfind(", "); last != std::string::npos) put(last, line.size(), "");
  }
  return simpler;
}

/// Each variant is shorter than the source, and those that remove most come first.
std::vector<std::string> simpler_sources(const std::string& source) {
  const Lines lines = split_lines(source);
  const size_t forward =
      std::ranges::find_if(
          lines, [](const std::string& line) { return line.starts_with("def forward"); }) -
      lines.begin();
  std::vector<std::string> sources;
  for (size_t first = 0; first < lines.size(); ++first) {
    // What keeps a helper's sums exact must stay, as long as the helper does.
    if (first == forward || (first < forward && indent_of(lines[first]) != 0)) continue;
    const size_t end = block_end(lines, first);
    sources.push_back(with_replaced(lines, first, end, {}));
    if (first < forward || end == first + 1) continue;
    Lines body;
    for (size_t index = first + 1; index < end; ++index) body.push_back(lines[index].substr(2));
    sources.push_back(with_replaced(lines, first, end, body));
  }
  for (size_t index = forward + 1; index < lines.size(); ++index) {
    for (const std::string& line : simpler_lines(lines[index]))
      sources.push_back(with_replaced(lines, index, index + 1, {line}));
  }
  return sources;
}

std::vector<RandomProgram> simpler_programs(const RandomProgram& program) {
  std::vector<RandomProgram> programs;
  for (std::string& source : simpler_sources(program.source))
    programs.emplace_back(program).source = std::move(source);
  for (size_t call = program.calls.size(); program.calls.size() > 1 && call-- > 0;) {
    std::vector<Call>& calls = programs.emplace_back(program).calls;
    calls.erase(calls.begin() + static_cast<int64_t>(call));
  }
  return programs;
}

}  // namespace

RandomProgram shrink(RandomProgram program,
                     const std::function<bool(const RandomProgram&)>& still_fails) {
  // After a success the search goes on from the same place, and so comes round to the start last.
  std::vector<RandomProgram> candidates = simpler_programs(program);
  for (size_t next = 0, failures = 0; failures < candidates.size();) {
    next %= candidates.size();
    if (still_fails(candidates[next])) {
      program = std::move(candidates[next]);
      candidates = simpler_programs(program);
      failures = 0;
    } else {
      ++next;
      ++failures;
    }
  }
  return program;
}

}  // namespace relight::stress
