#pragma once

#include <string>
#include <vector>

#include "agent/api/node.pb.h"
#include "agent/model/result.h"

namespace plimsoll::cli {

// As typed after `plimsoll resize`.
struct ResizeOptions {
  std::string pod;
  std::vector<std::string> containers;
  std::string requests;
  std::string limits;
  std::string vpa_file;
  bool dry_run = false;
  bool allow_restart = false;
};

Result<v1::ResizeRequest> to_request(const ResizeOptions& options);

}  // namespace plimsoll::cli
