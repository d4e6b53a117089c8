#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <ostream>

#include "agent/model/result.h"
#include "agent/model/units.h"

namespace plimsoll {

template <class Unit>
std::ostream& operator<<(std::ostream& out, Amount<Unit> amount) {
  return out << amount.count;
}

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;

// The message of a failure, or "ok".
inline std::string error_of(const Status& status) { return status.ok() ? "ok" : message_of(status); }

template <class Value>
std::string error_of(const Result<Value>& result) {
  return error_of(result.status());
}

}  // namespace plimsoll
