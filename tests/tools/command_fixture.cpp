#include "tests/tools/command_fixture.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace relight {

Finished CommandFixture::execute(Words words) const {
  std::vector<char*> pointers;
  for (std::string& word : words) pointers.push_back(word.data());
  pointers.push_back(nullptr);

  const std::string out = streams_.write("out", "");
  const std::string err = streams_.write("err", "");
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, out.c_str(), O_WRONLY, 0);
  posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, err.c_str(), O_WRONLY, 0);
  pid_t process = 0;
  const int failure =
      posix_spawn(&process, pointers[0], &actions, nullptr, pointers.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  check(failure == 0, "cannot start {}", words.front());

  int status = 0;
  waitpid(process, &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), read_file(out),
          read_file(err)};
}

Finished CommandFixture::relight(Words words) const {
  words.insert(words.begin(), RELIGHT_COMMAND);
  return execute(std::move(words));
}

Finished CommandFixture::run_source(const std::string& source, Words words) const {
  words.insert(words.begin(), {"run", folder_.write("model.py", source)});
  return relight(std::move(words));
}

std::string CommandFixture::refusal(const Words& words) const {
  const Finished finished = relight(words);
  EXPECT_EQ(finished.status, 2) << finished.err;
  EXPECT_EQ(finished.out, "");
  EXPECT_THAT(finished.err, testing::StartsWith("relight: "));
  return finished.err;
}

}  // namespace relight
