#include "storage.h"

#include <fcntl.h>
#include <unistd.h>

#include <filesystem>
#include <stdexcept>
#include <thread>

#include "tasks.h"

namespace load {
namespace {

namespace fs = std::filesystem;

constexpr std::int64_t kFilesInDirectory = 500;

std::string lines_of_text(std::int64_t bytes) {
  constexpr std::size_t kLineLength = 8192;
  std::string text(static_cast<std::size_t>(bytes), 'x');
  for (std::size_t end = kLineLength; end <= text.size(); end += kLineLength) {
    text[end - 1] = '\n';
  }
  return text;
}

void append(int file, const std::string& block) {
  attempt(write(file, block.data(), block.size()) == std::ssize(block));
}

void write_file(const fs::path& path, const std::string& content) {
  const int file = open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
  if (!attempt(file >= 0)) return;
  if (!content.empty()) append(file, content);
  close(file);
}

fs::path make_directory(const fs::path& path) {
  std::error_code error;
  fs::create_directories(path, error);
  attempt(!error);
  return path;
}

Activity overwrite(int file, const std::string& block, std::int64_t blocks) {
  const auto step = [=](std::int64_t index) {
    attempt(pwrite(file, block.data(), block.size(), index % blocks * std::ssize(block)) > 0);
    // Pages that are clean again count as fresh writes to the kernel.
    if (index % blocks == blocks - 1) fdatasync(file);
  };
  for (std::int64_t index = 0; index < blocks; ++index) {
    step(index);
  }
  return {kEndless, step};
}

Activity rotate(int file, const std::string& path, const std::string& block, std::int64_t blocks) {
  return {kEndless, [=](std::int64_t index) mutable {
            append(file, block);
            if (index % blocks != blocks - 1) return;
            close(file);
            fs::rename(path, path + ".1");
            file = open_file(path);
          }};
}

}  // namespace

Activity write_blocks(const Options& options) {
  const std::string mode = options.text("mode", "append");
  const std::string path = options.text("path", "/written");
  const std::int64_t bytes = options.number("block", kMiB);
  const std::int64_t blocks = options.number("size", 0) * kMiB / bytes;
  const std::string block = lines_of_text(bytes);
  const int file = mode == "stdout" ? STDOUT_FILENO : open_file(path);
  if (mode == "unlinked") fs::remove(path);

  if (mode == "append" || mode == "unlinked" || mode == "stdout") {
    return {blocks, [=](std::int64_t /*index*/) { append(file, block); }};
  }
  if (mode == "fallocate") {
    return {blocks, [=](std::int64_t index) { attempt(fallocate(file, 0, index * bytes, bytes) == 0); }};
  }
  if (mode == "overwrite") return overwrite(file, block, blocks);
  if (mode == "rotate") return rotate(file, path, block, blocks);
  throw std::invalid_argument("unknown mode " + mode);
}

Activity create_files(const Options& options) {
  const fs::path root = options.text("path", "/files");
  return {options.number("count", 0), [root](std::int64_t index) {
            const fs::path directory = root / std::to_string(index / kFilesInDirectory);
            if (index % kFilesInDirectory == 0) make_directory(directory);
            write_file(directory / std::to_string(index), "");
          }};
}

Activity spike(const Options& options) {
  const std::string path = options.text("path", "/spike");
  const auto leave = static_cast<std::uintmax_t>(options.number("leave", 0) * kMiB);
  const std::chrono::milliseconds stay(options.number("stay_ms", 0));
  return {kEndless, [=, block = lines_of_text(kMiB)](std::int64_t /*index*/) {
            const int file = open_file(path);
            while (fs::space(path).available > leave) {
              append(file, block);
            }
            std::this_thread::sleep_for(stay);
            close(file);
            fs::remove(path);
          }};
}

Activity build(const Options& options) {
  const fs::path tree = options.text("path", "/build");
  const std::int64_t count = options.number("count", 1);
  return {kEndless, [=, output = lines_of_text(options.number("block", 0))](std::int64_t index) {
            if (index % count == 0) {
              fs::remove_all(tree);
              make_directory(tree);
            }
            run_program();
            write_file(tree / std::to_string(index), output);
          }};
}

}  // namespace load
