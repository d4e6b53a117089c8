#pragma once

// What each method implements. Only this folder uses it.

#include <algorithm>
#include <bit>
#include <cstring>

#include "agent/recommend/estimator.h"

namespace plimsoll::recommend {

inline constexpr std::int64_t kHour = 3600;
inline constexpr std::int64_t kDay = 24 * kHour;

inline std::int64_t unix_seconds(WallTime time) {
  return std::max<std::int64_t>(std::chrono::floor<std::chrono::seconds>(time.time_since_epoch()).count(), 0);
}

// Rounded towards zero, and kept within what an amount can hold.
template <class AmountType>
AmountType amount_of(double count) {
  return AmountType{1} * (count > 0 ? count : 0);
}

class Model {
 public:
  virtual ~Model() = default;

  // Its numbers are finite and not negative.
  virtual void add(const Sample& sample) = 0;
  virtual void add(const Shortage& shortage) = 0;
  // Without floors. A limit may be left out, or lie below its target.
  virtual Advice advice(Pace pace, double days) const = 0;

  virtual std::unique_ptr<Model> copy() const = 0;
  virtual void save(std::string& bytes) const = 0;
  virtual bool load(std::string_view bytes) = 0;
};

std::unique_ptr<Model> make_forecast_model();
std::unique_ptr<Model> make_vpa_model();
std::unique_ptr<Model> make_p95_model();

// States are stored as they lie in memory, so a change to one needs a new format version.
static_assert(std::endian::native == std::endian::little);

template <class Plain>
  requires std::is_trivially_copyable_v<Plain>
void put(std::string& bytes, const Plain& value) {
  bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
}

template <class Plain>
  requires std::is_trivially_copyable_v<Plain>
bool take(std::string_view& bytes, Plain& value) {
  if (bytes.size() < sizeof value) return false;
  std::memcpy(&value, bytes.data(), sizeof value);
  bytes.remove_prefix(sizeof value);
  return true;
}

// A model whose whole state is one value of fixed size.
template <class Self, class State>
class PlainModel : public Model {
 public:
  std::unique_ptr<Model> copy() const final {
    return std::make_unique<Self>(static_cast<const Self&>(*this));
  }
  void save(std::string& bytes) const final { put(bytes, state_); }
  bool load(std::string_view bytes) final { return take(bytes, state_) && bytes.empty(); }

 protected:
  State state_{};
};

}  // namespace plimsoll::recommend
