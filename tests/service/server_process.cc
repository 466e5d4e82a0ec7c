#include "tests/service/server_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "kernels/core/status.h"
#include "tests/support/gpu.h"
#include "tests/support/matchers.h"

namespace headrace::testing {

ServerProcess::ServerProcess(const std::vector<std::string>& flags) {
  std::vector<std::string> words = {
      std::filesystem::read_symlink("/proc/self/exe").replace_filename("headrace-server")};
  words.insert(words.end(), flags.begin(), flags.end());
  std::vector<std::pair<std::string, std::string>> defaults = {{"--listen", "127.0.0.1:0"},
                                                               {"--metrics-listen", "127.0.0.1:0"}};
  if (GpuIsRequired() && std::ranges::count(flags, "cpu") == 0) {
    defaults.insert(defaults.end(), {{"--devices", "cuda:0"}, {"--device-memory", "8GiB"}});
  }
  for (const auto& [flag, value] : defaults) {
    if (std::ranges::count(flags, flag) == 0) words.insert(words.end(), {flag, value});
  }
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });

  std::array<int, 2> ends = {};
  posix_spawn_file_actions_t actions;
  if (pipe2(ends.data(), O_CLOEXEC) != 0) throw std::runtime_error("no pipe");
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDERR_FILENO);
  const int error = posix_spawn(&pid_, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  close(ends[1]);
  if (error != 0) throw std::runtime_error("cannot start " + words[0]);

  output_ = fdopen(ends[0], "r");
  std::array<char, 4096> line = {};
  while (address_.empty() && fgets(line.data(), line.size(), output_) != nullptr) {
    log_ += line.data();
    if (!absl::StrContains(line.data(), "serving gRPC on ")) continue;
    const std::vector<std::string> parts =
        absl::StrSplit(line.data(), absl::ByAnyChar(" \n"), absl::SkipEmpty());
    address_ = parts[parts.size() - 5];
    metrics_url_ = parts.back();
  }
}

ServerProcess::~ServerProcess() {
  if (pid_ != 0) {
    Signal(SIGTERM);
    const int status = Wait();
    EXPECT_TRUE(address_.empty() || status == 0) << "the server ended with " << status << "\n"
                                                 << log_;
  }
  fclose(output_);
}

MetricsPage ServerProcess::Metrics() const { return Must(MetricsPage::Fetch(metrics_url_)); }

void ServerProcess::Signal(int signal) const { kill(pid_, signal); }

int ServerProcess::Wait() {
  for (int c = fgetc(output_); c != EOF; c = fgetc(output_)) log_ += static_cast<char>(c);
  int status = 0;
  waitpid(std::exchange(pid_, 0), &status, 0);
  return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

}  // namespace headrace::testing
