#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

namespace plimsoll {

// A temporary directory that goes with the test.
class Scratch {
 public:
  Scratch() {
    std::string name = std::filesystem::temp_directory_path() / "plimsoll-XXXXXX";
    root_ = ::mkdtemp(name.data());
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;
  ~Scratch() { std::filesystem::remove_all(root_); }

  const std::filesystem::path& root() const { return root_; }

  std::filesystem::path directory(const std::filesystem::path& relative) const {
    std::filesystem::create_directories(root_ / relative);
    return root_ / relative;
  }

  std::filesystem::path write(const std::filesystem::path& relative, const std::string& text) const {
    directory(relative.parent_path());
    std::ofstream(root_ / relative, std::ios::binary) << text;
    return root_ / relative;
  }

 private:
  std::filesystem::path root_;
};

}  // namespace plimsoll
