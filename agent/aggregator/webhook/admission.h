#pragma once

// The admission protocol, and the object that registers a webhook.

#include <functional>
#include <string>
#include <vector>

#include "agent/aggregator/vpa/sizer.h"

namespace plimsoll::aggregator::webhook {

using PodSizer = std::function<vpa::NewPod(const cluster::Blueprint&)>;

// Answers an AdmissionReview. The pod is always allowed, and one that cannot be read is left as it is. It
// fails only for text that is no review.
Result<std::string> answer_review(const std::string& review, const PodSizer& size);

struct Registration {
  // What the API server will expect in the certificate.
  std::vector<std::string> hosts;
  // A strategic merge patch that makes it trust the authority. Empty if it does.
  std::string patch;
};

// From a MutatingWebhookConfiguration. Other replicas' authorities stay, up to a few.
Result<Registration> read_registration(const Result<std::string>& configuration,
                                       const std::string& authority);

}  // namespace plimsoll::aggregator::webhook
