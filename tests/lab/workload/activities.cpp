#include "activities.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include <stdexcept>
#include <thread>
#include <vector>

#include "storage.h"
#include "tasks.h"

namespace load {
namespace {

constexpr std::size_t kPage = 4096;

std::span<std::byte> map(std::int64_t mib, int protection, int flags, int file) {
  const auto size = static_cast<std::size_t>(mib * kMiB);
  void* start = mmap(nullptr, size, protection, flags, file, 0);
  require(start != MAP_FAILED, "mmap");
  return {static_cast<std::byte*>(start), size};
}

std::span<std::byte> map_anonymous(std::int64_t mib) {
  return map(mib, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
}

void write_pages(std::span<volatile std::byte> memory) {
  for (std::size_t offset = 0; offset < memory.size(); offset += kPage) {
    memory[offset] = std::byte{1};
  }
}

// The bytes must end up somewhere, or the optimiser drops the reads.
void read_pages(std::span<const std::byte> memory) {
  [[maybe_unused]] volatile std::byte last_read{};
  for (std::size_t offset = 0; offset < memory.size(); offset += kPage) {
    last_read = memory[offset];
  }
}

// A sparse file is made at once, and fills the page cache like any other.
int open_data(const Options& options, std::int64_t mib) {
  const int file = open_file(options.text("path", "/data"));
  if (file < 0 || ftruncate(file, mib * kMiB) != 0) throw_errno("ftruncate");
  if (options.number("dense", 0) != 0) {
    const std::vector<char> block(kMiB, 'x');
    for (std::int64_t written = 0; written < mib; ++written) {
      require(write(file, block.data(), block.size()) == kMiB && fdatasync(file) == 0, "write");
    }
    posix_fadvise(file, 0, 0, POSIX_FADV_DONTNEED);
  }
  return file;
}

std::int64_t steps_over_file(const Options& options, std::int64_t mib) {
  const auto passes = options.number("passes", 0);
  return passes == 0 ? kEndless : passes * mib;
}

Activity fill(const Options& options, std::int64_t mib) {
  const int file = open_file(options.text("path", "/scratch/fill"));
  return {mib,
          [file](std::int64_t index) { require(fallocate(file, 0, index * kMiB, kMiB) == 0, "fallocate"); }};
}

Activity read_file(const Options& options, std::int64_t mib) {
  const int file = open_data(options, mib);
  const int sink = open_file("/dev/null");
  return {steps_over_file(options, mib), [=](std::int64_t index) {
            off_t offset = index % mib * kMiB;
            require(sendfile(sink, file, &offset, kMiB) >= 0, "sendfile");
          }};
}

Activity map_file(const Options& options, std::int64_t mib) {
  const auto memory = map(mib, PROT_READ, MAP_SHARED, open_data(options, mib));
  return {steps_over_file(options, mib), [=](std::int64_t index) {
            read_pages(memory.subspan(static_cast<std::size_t>(index % mib * kMiB), kMiB));
          }};
}

void churn(std::int64_t /*index*/) {
  const auto memory = map_anonymous(1);
  write_pages(memory);
  munmap(memory.data(), memory.size());
}

void spin(std::int64_t index) {
  constexpr int kRounds = 100'000;
  volatile std::int64_t value = index;
  for (int round = 0; round < kRounds; ++round) {
    value = value ^ round;
  }
}

}  // namespace

int open_file(const std::string& path) {
  const int file = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600);
  require(file >= 0, path.c_str());
  return file;
}

Heap::Heap(std::int64_t capacity_mib) : memory_(map_anonymous(capacity_mib + 1)) {}

void Heap::grow() { write_pages(memory_.subspan(used_mib_++ * kMiB, kMiB)); }

void Heap::release_over(std::chrono::milliseconds duration) {
  const auto began = std::chrono::steady_clock::now();
  const std::size_t used = used_mib_;
  for (std::size_t mib = 0; mib < used; ++mib) {
    madvise(&memory_[mib * kMiB], kMiB, MADV_DONTNEED);
    std::this_thread::sleep_until(began + duration * (mib + 1) / used);
  }
}

Activity prepare(const Options& options, Heap& heap) {
  const auto& name = options.activity();
  const auto mib = options.number("size", 0);
  if (name == "idle") {
    return {};
  }
  if (name == "leak") {
    return {mib, [&heap](std::int64_t /*index*/) { heap.grow(); }};
  }
  if (name == "fill") {
    return fill(options, mib);
  }
  if (name == "read") {
    return read_file(options, mib);
  }
  if (name == "map") {
    return map_file(options, mib);
  }
  if (name == "churn") {
    return {kEndless, churn};
  }
  if (name == "spin") {
    return {kEndless, spin};
  }
  if (name == "write") {
    return write_blocks(options);
  }
  if (name == "files") {
    return create_files(options);
  }
  if (name == "spike") {
    return spike(options);
  }
  if (name == "build") {
    return build(options);
  }
  if (name == "multiply") {
    return multiply(options);
  }
  if (name == "spawn") {
    return {kEndless, [](std::int64_t /*index*/) { run_program(); }};
  }
  throw std::invalid_argument("unknown activity " + name);
}

void perform(const Activity& activity, const Options& options, const std::atomic<bool>& stopped,
             Progress& progress) {
  const auto rate = options.number("rate", 0);
  const std::chrono::milliseconds rest(options.number("rest_ms", 0));
  const auto began = std::chrono::steady_clock::now();
  std::atomic<std::int64_t> next = 0;
  const auto work = [&] {
    for (auto index = next++; index < activity.steps && !stopped; index = next++) {
      if (rate > 0) {
        std::this_thread::sleep_until(began + std::chrono::microseconds(index * 1'000'000 / rate));
      }
      const auto began_ns = now_ns();
      activity.step(index);
      progress.step(began_ns);
      std::this_thread::sleep_for(rest);
    }
  };

  progress.started_ns = progress.last_step_ns = now_ns();
  progress.phase = Phase::kWorking;
  {
    std::vector<std::jthread> others;
    for (auto count = options.number("threads", 1); count > 1; --count) {
      others.emplace_back(work);
    }
    work();
  }
  progress.phase = Phase::kDone;
}

}  // namespace load
