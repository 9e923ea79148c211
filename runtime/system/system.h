#pragma once

// All that relight needs of the operating system beyond standard C++ and POSIX. Each system has a
// source file of its own in this folder.

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

namespace relight::os {

// Threads and cores.

/// How many cores the calling thread may run on.
int allowed_cores();

/// The strictest quota of processor time that applies to this process, rounded up to whole cores.
/// `root` holds `proc` and `sys`.
std::optional<int> quota_cores(const std::filesystem::path& root = "/");

/// A new thread has the cores of its maker. If those are fewer than `cores`, this adds the
/// process's.
void give_room(std::thread& thread, int cores);

/// A new thread is scheduled as its maker is. This gives it an ordinary priority, and the cores
/// with which the process started.
void make_ordinary(std::thread& thread);

/// The names that `named_targets` uses for what this processor has.
std::vector<std::string_view> processor_features();

/// Whether a floating-point exception raises a signal on this thread.
bool traps_float_exceptions();

// Files.

/// Whether nobody can ever write to the open file, whatever their rights.
bool is_unchangeable(int descriptor);

/// When the open file was last written, in seconds and nanoseconds.
std::pair<int64_t, int64_t> time_of_last_write(int descriptor);

/// Opens an empty file that has no name. `purpose` shows in debuggers and profiles.
int open_anonymous_file(const char* purpose);

/// The value of a variable, or null if it is unset or the process has more rights than its user.
const char* trusted_environment(const char* variable);

// Memory.

size_t page_size();

/// Maps a file from the start of a page on, and reads it in. Writes do not reach the file. Gives
/// nothing on failure.
std::span<std::byte> map_file(int descriptor, size_t offset, size_t size);

/// Maps a copy of machine code, which is at no time both writable and executable.
std::span<std::byte> map_code(std::string_view code);

/// Ends a mapping of either kind.
void unmap(std::span<std::byte> pages);

/// Asks for huge pages, of which a large block takes far fewer faults to fill.
void prefer_huge_pages(std::span<std::byte> block);

// Code.

/// Keeps other threads from running what used to be at the address of code that was just loaded.
void announce_new_code();

/// The function of the process that has this name, or null.
void* find_function(const char* name);

}  // namespace relight::os
