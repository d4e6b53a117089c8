#include "agent/aggregator/settings/settings.h"

#include "cgroups/file.h"
#include "tests/unit/support/matchers.h"

namespace plimsoll::aggregator {
namespace {

TEST(AggregatorSettings, TheReferencePageListsThemAll) {
  EXPECT_THAT(cgroups::read_file(PLIMSOLL_SOURCE_DIR "/docs/configuration.md").value_or(""),
              HasSubstr(settings::reference(settings_table().declared())));
}

}  // namespace
}  // namespace plimsoll::aggregator
