#pragma once

// Turns the past use of one container of a workload, over all its replicas, into advice.

#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "agent/model/resources.h"
#include "agent/model/result.h"

namespace plimsoll::recommend {

// Stored states name their method by number.
enum class Method : std::uint8_t { kDefault = 0, kVpa = 1, kP95 = 2 };

// "default", "vpa" or "p95".
Result<Method> parse_method(std::string_view name);
std::string_view name_of(Method method);

// One replica's use since its last sample. Samples may come at any interval, late and out of order.
struct Sample {
  WallTime time;
  // The mean.
  std::optional<double> cpu_cores;
  // The share of CPU periods that hit the limit, from 0 to 1. It counts as demand that was not met.
  double throttled = 0;
  // The highest working set.
  std::optional<Bytes> memory_peak;
  // The container started in the last five minutes. Such peaks are kept until later starts replace them.
  bool starting = false;
};

// A replica needed more memory than its limit: it was killed, or rescued.
struct Shortage {
  WallTime time;
  // The limit that it hit or, if it had none, the most that it was seen to use.
  Bytes limit;
};

template <class AmountType>
struct Range {
  // A request between `lower` and `upper` is near enough to be left alone.
  AmountType lower;
  AmountType target;
  AmountType upper;

  bool operator==(const Range&) const = default;
};

struct Advice {
  // Absent until something is known of the resource.
  std::optional<Range<Millicores>> cpu;
  std::optional<Range<Bytes>> memory;
  // Limits that leave room for the peaks on record. Each is present with its range.
  std::optional<Millicores> cpu_limit;
  std::optional<Bytes> memory_limit;
  // How much history there is. Days without a sample do not count.
  double days = 0;
  // No start is on record, so the memory limit may be too small for one.
  bool start_unseen = false;

  bool operator==(const Advice&) const = default;
  // "low" under a day, "medium" under eight, and "high" from then on.
  std::string_view confidence() const;
};

// The least that is ever advised.
struct Floors {
  Millicores cpu;
  Bytes memory;
};

inline constexpr Floors kVpaFloors{25_mCPU, 250_MiB};
Floors default_floors(Method method);

// A week and a day, so that a weekly peak has been seen.
inline constexpr double kProbationDays = 8;

// The same advice but, while its history is shorter than `probation_days`, with nothing below what the
// owner wrote. The memory limit also stays until a start has been seen.
Advice respecting(const Resources& owners, Advice advice, double probation_days = kProbationDays);

enum class Pace {
  // For the next minutes: for pods that are resized in place as the advice moves.
  kFollowing,
  // For the next days: for manifests, and for pods that keep the size that they start with.
  kSteady,
};

class Model;

// Its size is bounded: about 1 KiB for the default method. It reads no clock.
class Estimator {
 public:
  Estimator() : Estimator(Method::kDefault) {}
  explicit Estimator(Method method);
  Estimator(const Estimator& other);
  Estimator(Estimator&& other) noexcept;
  Estimator& operator=(Estimator other) noexcept;
  ~Estimator();

  void add(const Sample& sample);
  void add(const Shortage& shortage);

  // As of the newest sample.
  Advice advice(Pace pace = Pace::kFollowing) const { return advice(default_floors(method_), pace); }
  Advice advice(const Floors& floors, Pace pace = Pace::kFollowing) const;
  Method method() const { return method_; }

  // Bytes that begin with a format version.
  std::string serialized() const;
  static Result<Estimator> parse(std::string_view bytes);

 private:
  // In seconds since 1970.
  struct Coverage {
    std::int64_t first = 0;
    std::int64_t last = 0;
    // Bit N is set if there was a sample N days before the day of `last`.
    std::uint64_t days_seen = 0;

    void add(std::int64_t time);
    double days() const;
  };

  Method method_;
  Coverage coverage_;
  std::unique_ptr<Model> model_;
};

}  // namespace plimsoll::recommend
