#include "compiler/cache/kernel_cache.h"

#include <thread>

#include <gmock/gmock.h>

#include "compiler/cpu/cpu_compiler.h"
#include "runtime/formula/expr.h"
#include "tests/codegen/kernels.h"
#include "tests/support/files.h"

namespace relight {
namespace {

namespace fs = std::filesystem;

constexpr int64_t mebibyte = 1 << 20;

class KernelCacheTest : public testing::Test {
 protected:
  static std::string code_for(const std::string& key) { return "the code for " + key; }

  /// As a new process would ask. The code must be right either way.
  bool is_hit(const std::string& key, int64_t capacity = mebibyte) const {
    bool was_generated = false;
    const auto generate = [&] {
      was_generated = true;
      return code_for(key);
    };
    EXPECT_EQ(KernelCache(root(), capacity).get(key, generate), code_for(key));
    return !was_generated;
  }

  fs::path root() const { return folder_.path("nested/cache"); }
  std::vector<fs::path> entries() const { return files_under(root()); }

 private:
  ScratchFolder folder_;
};

TEST_F(KernelCacheTest, KeepsCodeUnderItsKey) {
  EXPECT_FALSE(is_hit("a"));
  EXPECT_FALSE(is_hit("b"));
  EXPECT_TRUE(is_hit("a"));
  EXPECT_TRUE(is_hit("b"));
  EXPECT_EQ(entries().size(), 2);
}

TEST_F(KernelCacheTest, ReplacesAnEntryWithAnyByteDamagedOrMissing) {
  is_hit("a");
  const fs::path entry = entries().at(0);
  const std::string sound = read_file(entry);
  for (size_t index = 0; index < sound.size(); ++index) {
    std::string flipped = sound;
    flipped[index] ^= 1;
    for (const std::string& damaged : {flipped, sound.substr(0, index), sound + "x"}) {
      std::ofstream(entry, std::ios::binary) << damaged;
      EXPECT_FALSE(is_hit("a"));
      EXPECT_TRUE(is_hit("a"));
    }
  }
}

TEST_F(KernelCacheTest, DoesNotTakeOneEntryForAnother) {
  is_hit("a");
  const fs::path first = entries().at(0);
  const std::string contents = read_file(first);
  fs::remove(first);
  is_hit("b");
  std::ofstream(entries().at(0), std::ios::binary) << contents;
  EXPECT_FALSE(is_hit("b"));
}

TEST_F(KernelCacheTest, IsPrivate) {
  is_hit("a");
  for (const auto& entry : fs::recursive_directory_iterator(root())) {
    EXPECT_EQ(entry.status().permissions() & ~fs::perms::owner_all, fs::perms::none) << entry;
  }
  const fs::path entry = entries().at(0);
  fs::permissions(entry, fs::perms::others_write, fs::perm_options::add);
  EXPECT_FALSE(is_hit("a"));

  fs::permissions(entry.parent_path().parent_path(), fs::perms::all);
  is_hit("b");
  EXPECT_FALSE(is_hit("b"));
}

TEST_F(KernelCacheTest, GoesOnWhereItCannotWrite) {
  is_hit("a");
  const fs::path entry = entries().at(0);
  fs::remove(entry);
  fs::create_directory(entry);
  EXPECT_FALSE(is_hit("a"));
  EXPECT_THAT(entries(), testing::IsEmpty());

  fs::remove_all(root());
  std::ofstream(root()) << "not a folder";
  EXPECT_FALSE(is_hit("a"));
  EXPECT_FALSE(is_hit("a"));
}

TEST_F(KernelCacheTest, KeepsWithinItsBoundWhatWasUsedLast) {
  constexpr int64_t most_entries = 64;
  constexpr int64_t capacity = most_entries * 4096;
  is_hit("favourite", capacity);
  const fs::path favourite = entries().at(0);
  const fs::path notes = favourite.parent_path() / "notes.txt";
  std::ofstream(notes) << "not an entry";
  const auto long_ago = fs::file_time_type::clock::now() - std::chrono::hours(1);
  for (int number = 0; number < 3 * most_entries; ++number) {
    // A file's time moves only with the kernel's tick.
    for (const auto& entry : fs::directory_iterator(favourite.parent_path())) {
      fs::last_write_time(entry, long_ago);
    }
    ASSERT_TRUE(is_hit("favourite", capacity));
    is_hit(std::to_string(number), capacity);
  }
  EXPECT_TRUE(fs::remove(notes));
  EXPECT_LE(entries().size(), most_entries);
  EXPECT_GT(entries().size(), most_entries / 2);
}

TEST_F(KernelCacheTest, ServesManyWritersAtOnce) {
  const auto churn = [&] {
    for (int number = 0; number < 200; ++number) is_hit(std::to_string(number % 40), 16 * 4096L);
  };
  const std::array threads = {std::jthread(churn), std::jthread(churn), std::jthread(churn)};
}

TEST_F(KernelCacheTest, GivesALaterCompilerCodeThatRuns) {
  FormulaBuilder builder;
  const Formula body = builder.finish(std::array{sin(builder.input(0, DType::float64)) + 2});
  PlainLaunch launch(PlainNest::dense(body, 1));
  for (const int generated : {1, 0}) {
    const KernelCache cache(root(), mebibyte);
    CpuCompiler compiler(Target::host(), cache);
    double input = 0;
    double output = 0;
    launch.slots[0].pointer = &input;
    launch.slots[1].pointer = &output;
    (*compiler.compile(launch.kernel))(launch.slots.data(), 0, 1);
    EXPECT_EQ(output, 2);
    EXPECT_EQ(cache.misses(), generated);
    EXPECT_EQ(cache.hits(), 1 - generated);
  }
}

TEST_F(KernelCacheTest, CompilersFreeTheirCode) {
  const auto generated_pages = [] {
    std::ifstream maps("/proc/self/maps");
    int count = 0;
    for (std::string line; std::getline(maps, line);) {
      count += line.find("r-xp 00000000 00:00 0") != std::string::npos ? 1 : 0;
    }
    return count;
  };
  FormulaBuilder builder;
  const Formula body = builder.finish(std::array{builder.input(0, DType::float32) + 1});
  const int before = generated_pages();
  {
    CpuCompiler compiler;
    compiler.compile(PlainLaunch(PlainNest::dense(body, 1)).kernel);
    EXPECT_GT(generated_pages(), before);
  }
  EXPECT_EQ(generated_pages(), before);
}

}  // namespace
}  // namespace relight
