#include "agent/journal/file.h"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

#include <algorithm>
#include <cstring>
#include <vector>

namespace plimsoll::journal {
namespace {

// Little-endian, like every platform that Plimsoll runs on.
struct Header {
  std::uint64_t sequence = 0;
  std::uint32_t size = 0;
  std::uint32_t checksum = 0;
};
constexpr std::int64_t kHeaderSize = sizeof(Header);

std::uint32_t checksum_of(std::uint64_t sequence, const std::string& payload) {
  const uLong seed = ::crc32_z(0, reinterpret_cast<const Bytef*>(&sequence), sizeof sequence);
  return static_cast<std::uint32_t>(
      ::crc32_z(seed, reinterpret_cast<const Bytef*>(payload.data()), payload.size()));
}

}  // namespace

// A file that cannot be made now is tried again at each append.
File::File(cgroups::Path path, std::int64_t size) : path_(std::move(path)), half_(size / 2) {
  open().IgnoreError();
}

Status File::open() {
  cgroups::File file(::open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
  if (file && ::lseek(file.descriptor(), 0, SEEK_END) < 2 * half_)
    errno = ::posix_fallocate(file.descriptor(), 0, 2 * half_);
  writable_ = file && ::lseek(file.descriptor(), 0, SEEK_END) >= 2 * half_;
  Status status = writable_ ? absl::OkStatus() : cgroups::errno_status("cannot make " + path_.string());
  // What is there can be read all the same.
  if (!writable_ && file_) return status;
  file_ = writable_ ? std::move(file) : cgroups::File::for_reading(path_);
  places_ = scan_half(0);
  std::ranges::copy(scan_half(half_), std::back_inserter(places_));
  std::ranges::sort(places_, {}, &Place::sequence);
  return status;
}

std::optional<std::string> File::read_at(Place& place) const {
  Header header;
  if (::pread(file_.descriptor(), &header, kHeaderSize, place.offset) != kHeaderSize) return std::nullopt;
  if (header.sequence == 0 || place.offset % half_ + kHeaderSize + header.size > half_) return std::nullopt;
  std::string payload(header.size, '\0');
  if (::pread(file_.descriptor(), payload.data(), header.size, place.offset + kHeaderSize) != header.size ||
      header.checksum != checksum_of(header.sequence, payload)) {
    return std::nullopt;
  }
  place.sequence = header.sequence;
  place.end = place.offset + kHeaderSize + header.size;
  return payload;
}

// Looks past damage for a record numbered above `after`. Only a likely header is worth a checksum.
std::optional<File::Place> File::find_record(std::int64_t from, std::int64_t end, std::uint64_t after) const {
  constexpr int kMostFalseHeaders = 256;
  constexpr std::uint64_t kHighestNumber = 1ULL << 32;
  std::vector<char> window(16 << 10);
  int false_headers = 0;
  for (std::int64_t base = from; base + kHeaderSize <= end; base += std::ssize(window) - kHeaderSize) {
    const std::int64_t got =
        ::pread(file_.descriptor(), window.data(), std::min(std::ssize(window), end - base), base);
    for (std::int64_t at = 0; at + kHeaderSize <= got; ++at) {
      Header header;
      std::memcpy(&header, &window[at], kHeaderSize);
      const std::uint64_t highest = after > 0 ? after + 1 + (base + at - from) / kHeaderSize : kHighestNumber;
      if (header.sequence <= after || header.sequence > highest || header.size > half_) continue;
      if (Place place{.offset = base + at}; read_at(place)) return place;
      if (++false_headers > kMostFalseHeaders) return std::nullopt;
    }
  }
  return std::nullopt;
}

// After the newest record lies what this half held the time before, with lower numbers.
std::deque<File::Place> File::scan_half(std::int64_t start) const {
  std::deque<Place> found;
  for (Place last{.end = start}; last.end < start + half_; found.push_back(last)) {
    Place place{.offset = last.end};
    const auto next = read_at(place) ? place : find_record(last.end, start + half_, last.sequence);
    if (!next || next->sequence <= last.sequence) break;
    last = *next;
  }
  return found;
}

Status File::append(const std::string& payload) {
  const std::int64_t size = kHeaderSize + std::ssize(payload);
  if (size > half_) return absl::OutOfRangeError("the record is larger than half the journal");
  std::unique_lock lock(mutex_);
  if (!writable_) RETURN_IF_ERROR(open());
  const Place last = places_.empty() ? Place{} : places_.back();
  Place place{last.sequence + 1, last.end};
  if (const std::int64_t half_start = last.offset / half_ * half_; place.offset + size > half_start + half_) {
    place.offset = half_ - half_start;
    std::erase_if(places_, [&](const Place& old) { return old.offset / half_ == place.offset / half_; });
  }
  place.end = place.offset + size;
  const Header header{place.sequence, static_cast<std::uint32_t>(payload.size()),
                      checksum_of(place.sequence, payload)};
  const std::string record = std::string(reinterpret_cast<const char*>(&header), kHeaderSize) + payload;
  if (::pwrite(file_.descriptor(), record.data(), size, place.offset) == size) {
    places_.push_back(place);
    lock.unlock();
    if (::fdatasync(file_.descriptor()) == 0) return absl::OkStatus();
    return absl::DataLossError(cgroups::errno_status("cannot sync " + path_.string()).message());
  }
  return cgroups::errno_status("cannot write " + path_.string());
}

std::optional<std::string> File::next(std::uint64_t& sequence) const {
  const std::scoped_lock lock(mutex_);
  for (auto later = std::ranges::upper_bound(places_, sequence, {}, &Place::sequence); later != places_.end();
       ++later) {
    Place place = *later;
    sequence = place.sequence;
    if (auto payload = read_at(place)) return payload;
  }
  return std::nullopt;
}

}  // namespace plimsoll::journal
