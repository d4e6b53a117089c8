// Times what happens to a process and its cgroup, from the kernel's own files.

#include <cstdlib>
#include <exception>
#include <iostream>
#include <map>
#include <stdexcept>
#include <vector>

#include "growth.h"
#include "leak.h"
#include "limit.h"

namespace witness {
namespace {

constexpr const char* kUsage =
    "usage: witness leak SECONDS CGROUP PID meminfo|earlyoom|kubelet LINE\n"
    "       witness growth SECONDS DIRECTORY PID bytes|inodes|pids LINE\n"
    "       witness lift SECONDS CGROUP PID\n"
    "       witness change SECONDS CGROUP LIMIT";

void dispatch(const std::vector<std::string>& words) {
  const std::map<std::string, Formula> formulas = {
      {"meminfo", Formula::kMemAvailable}, {"earlyoom", Formula::kEarlyoom}, {"kubelet", Formula::kKubelet}};
  const std::map<std::string, Resource> resources = {
      {"bytes", Resource::kBytes}, {"inodes", Resource::kInodes}, {"pids", Resource::kPids}};
  if (words.size() < 4) throw std::invalid_argument(kUsage);
  const std::string& verb = words[0];
  const std::chrono::seconds patience(std::stoi(words[1]));
  const std::string& cgroup = words[2];
  if (verb == "leak" && words.size() == 6 && formulas.contains(words[4])) {
    watch_leak({std::stoi(words[3]), cgroup, formulas.at(words[4]), std::stod(words[5]), patience});
  } else if (verb == "growth" && words.size() == 6 && resources.contains(words[4])) {
    watch_growth({std::stoi(words[3]), words[2], resources.at(words[4]), std::stoll(words[5]), patience});
  } else if (verb == "lift") {
    watch_lift(std::stoi(words[3]), cgroup, patience);
  } else if (verb == "change") {
    watch_change(std::stoll(words[3]), cgroup, patience);
  } else {
    throw std::invalid_argument(kUsage);
  }
}

}  // namespace
}  // namespace witness

int main(int argc, char** argv) {
  try {
    witness::dispatch({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::cerr << "witness: " << error.what() << '\n';
    return EXIT_FAILURE;
  }
}
