// For each line of input, makes the cgroup at that path, leaves an idle process in it, and prints its id.

#include <unistd.h>

#include <cstdlib>
#include <exception>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <stdexcept>
#include <string>

namespace {

void write_control(const std::filesystem::path& file, const std::string& value) {
  std::ofstream stream(file);
  if (!(stream << value << std::flush)) throw std::runtime_error("cannot write " + file.string());
}

pid_t fork_idler() {
  const pid_t child = fork();
  if (child < 0) throw std::runtime_error("cannot fork");
  if (child > 0) return child;
  // The caller waits for the end of our output.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) close(stream);
  for (;;) pause();
}

}  // namespace

int main() {
  try {
    for (std::string line; std::getline(std::cin, line);) {
      const std::filesystem::path cgroup = line;
      if (std::filesystem::create_directory(cgroup.parent_path())) {
        write_control(cgroup.parent_path() / "cgroup.subtree_control", "+cpu +memory +pids");
      }
      std::filesystem::create_directory(cgroup);
      // A child that is born in its cgroup has its memory charged there.
      write_control(cgroup / "cgroup.procs", "0");
      std::cout << fork_idler() << '\n';
    }
  } catch (const std::exception& error) {
    std::cerr << "crowd: " << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
