// The rule of thumb: the 95th percentile of every sample so far.

#include <cmath>
#include <vector>

#include "agent/recommend/model.h"

namespace plimsoll::recommend {
namespace {

// Counts values in buckets that are half a percent wide.
class Distribution {
 public:
  void add(double value) {
    const auto index = [](const Bucket& bucket) { return std::ceil(std::log1p(bucket.highest) * 200); };
    const Bucket fresh{value, 0};
    auto found = std::ranges::lower_bound(buckets_, index(fresh), {}, index);
    if (found == buckets_.end() || index(*found) != index(fresh)) found = buckets_.insert(found, fresh);
    found->highest = std::max(found->highest, value);
    ++found->count;
    ++total_;
  }

  template <class AmountType>
  std::optional<Range<AmountType>> range() const {
    if (buckets_.empty()) return std::nullopt;
    const auto at = [this](double share) { return amount_of<AmountType>(percentile(share)); };
    return Range<AmountType>{at(0.9), at(0.95), at(0.99)};
  }

  void save(std::string& bytes) const {
    put(bytes, static_cast<std::uint32_t>(buckets_.size()));
    for (const Bucket& bucket : buckets_) put(bytes, bucket);
  }

  bool load(std::string_view& bytes) {
    std::uint32_t size = 0;
    if (!take(bytes, size)) return false;
    for (Bucket bucket; buckets_.size() < size; total_ += bucket.count) {
      if (!take(bytes, bucket)) return false;
      buckets_.push_back(bucket);
    }
    return true;
  }

 private:
  struct Bucket {
    double highest = 0;
    std::uint64_t count = 0;
  };

  double percentile(double share) const {
    const double rank = std::ceil(share * static_cast<double>(total_));
    auto bucket = buckets_.end() - 1;
    for (auto below = total_ - bucket->count;
         bucket != buckets_.begin() && static_cast<double>(below) >= rank;)
      below -= (--bucket)->count;
    return bucket->highest;
  }

  std::vector<Bucket> buckets_;
  std::uint64_t total_ = 0;
};

class P95Model final : public Model {
 public:
  void add(const Sample& sample) override {
    if (sample.cpu_cores) cpu_.add(amount_of<Millicores>(std::round(*sample.cpu_cores * 1000)).real());
    if (sample.memory_peak) memory_.add(sample.memory_peak->real());
  }
  void add(const Shortage& shortage) override { memory_.add(shortage.limit.real()); }

  Advice advice(Pace /*pace*/, double /*days*/) const override {
    return {.cpu = cpu_.range<Millicores>(), .memory = memory_.range<Bytes>()};
  }

  std::unique_ptr<Model> copy() const override { return std::make_unique<P95Model>(*this); }
  void save(std::string& bytes) const override {
    cpu_.save(bytes);
    memory_.save(bytes);
  }
  bool load(std::string_view bytes) override {
    return cpu_.load(bytes) && memory_.load(bytes) && bytes.empty();
  }

 private:
  Distribution cpu_;
  Distribution memory_;
};

}  // namespace

std::unique_ptr<Model> make_p95_model() { return std::make_unique<P95Model>(); }

}  // namespace plimsoll::recommend
