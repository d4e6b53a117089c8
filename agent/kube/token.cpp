#include "agent/kube/token.h"

#include <absl/strings/ascii.h>

#include <algorithm>

#include "cgroups/file.h"

namespace plimsoll::kube {

Result<std::string> clean_token(std::string_view text) {
  if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
  std::string token(text);
  absl::StripAsciiWhitespace(&token);
  if (token.contains('\0')) return invalid("the token is not plain text; save it as UTF-8");
  if (token.find_first_of("\r\n") != std::string::npos) return invalid("the token has a line break in it");
  if (!std::ranges::all_of(token, absl::ascii_isgraph))
    return invalid("the token has a space in it, or a character that is not ASCII");
  return token;
}

Result<std::string> read_token(const std::filesystem::path& file, std::size_t max_bytes) {
  ASSIGN_OR_RETURN(const std::string text, cgroups::read_file(file, max_bytes));
  auto token = clean_token(text);
  if (!token.ok()) return within(file.string(), token.status());
  if (token->empty()) return invalid("{} is empty", file.string());
  return token;
}

}  // namespace plimsoll::kube
