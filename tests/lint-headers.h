// Nearly every file includes these, so the linter parses them once.
#include <absl/status/statusor.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <ranges>
#include <set>
#include <span>
#include <thread>
#include <variant>
