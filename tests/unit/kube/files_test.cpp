#include <absl/strings/str_replace.h>

#include "agent/kube/kubelet_config.h"
#include "agent/kube/vpa.h"
#include "tests/unit/support/matchers.h"
#include "tests/unit/support/scratch.h"

namespace plimsoll::kube {
namespace {

using namespace std::string_literals;

class Files : public ::testing::Test {
 protected:
  Bytes kubelet_line(const std::string& settings, KubeletSources sources = {}) const {
    sources.file = scratch_.write("kubelet.yaml", kKind + settings);
    return as_bytes(load_kubelet_config(sources).value().line_for(Signal::kMemory).of(10_GiB));
  }

  void add_process(const std::string& pid, const std::string& uid, const std::string& cgroup) const {
    scratch_.write(pid + "/comm", "kubelet\n");
    scratch_.write(pid + "/status", "Name:\tkubelet\nUid:\t" + uid + "\t0\nNSpid:\t" + pid + "\n");
    scratch_.write(pid + "/cgroup", "0::" + cgroup);
    scratch_.write(pid + "/cmdline", "kubelet\0--config\0/etc/k.yaml\0--hostname-override=N1\0"s);
  }

  const std::string kKind = "kind: KubeletConfiguration\n";
  const Scratch scratch_;
};

TEST_F(Files, SettingKubeletsHardLinesDropsItsDefaultsUnlessMerged) {
  EXPECT_EQ(kubelet_line(""), 100_MiB);
  EXPECT_EQ(kubelet_line("evictionHard: {memory.available: 10%}"), 1_GiB);
  EXPECT_EQ(kubelet_line("evictionHard: {nodefs.available: 10%}"), Bytes{});
  EXPECT_EQ(kubelet_line("evictionHard: {nodefs.available: 10%}\nmergeDefaultEvictionSettings: true"),
            100_MiB);
}

TEST_F(Files, KubeletsFileMeansWhatItMeansToKubelet) {
  EXPECT_EQ(kubelet_line("evictionHard: {memory.available: 1Gi}\nevictionHard: {memory.available: 2Gi}"),
            2_GiB);
  EXPECT_EQ(kubelet_line("evictionSoft: &a {memory.available: 1Gi}\nevictionHard: {<<: *a}"), 1_GiB);
  EXPECT_EQ(kubelet_line("evictionhard: {memory.available: 1Gi}"), 100_MiB);
}

TEST_F(Files, DropInsOutrankKubeletsFileAndFlagsOutrankBoth) {
  scratch_.write("d/10.conf", kKind + "evictionHard: {memory.available: 200Mi}");
  scratch_.write("d/20.conf", kKind + "evictionHard: {memory.available: 300Mi}");
  scratch_.write("d/30.conf", kKind + "evictionHard: {pid.available: 5%}");
  scratch_.write("d/40.conf.bak", kKind + "evictionHard: {memory.available: 900Mi}");
  KubeletSources sources{.drop_in_directory = scratch_.root() / "d"};
  EXPECT_EQ(kubelet_line("evictionHard: {memory.available: 1Gi}", sources), 300_MiB);
  sources.flags["eviction-hard"] = "memory.available<2Gi";
  EXPECT_EQ(kubelet_line("", sources), 2_GiB);
}

TEST_F(Files, AProcessInAPodOrOfAUserCannotPassForKubelet) {
  add_process("10", "0", "/kubepods.slice/pod1");
  add_process("11", "1000", "/user.slice");
  EXPECT_FALSE(find_kubelet(scratch_.root()));
  add_process("12", "0", "/system.slice/kubelet.service");
  scratch_.write("12/root/etc/k.yaml", kKind + "cpuManagerPolicy: static");
  const auto config = load_kubelet_config(find_kubelet(scratch_.root()).value().sources);
  EXPECT_TRUE(config->static_cpu_manager);
  EXPECT_EQ(config->node_name, "n1");
}

constexpr const char* kVpa =
    R"({"kind": "VerticalPodAutoscaler", "metadata": {"name": "v", "namespace": "shop"},
  "spec": {"targetRef": {"kind": "Deployment", "name": "web"}, "resourcePolicy": {"containerPolicies": [
    {"containerName": "*", "controlledResources": ["memory"], "controlledValues": "RequestsOnly"},
    {"containerName": "app"}, {"containerName": "off", "mode": "Off"}]}},
  "status": {"recommendation": {"containerRecommendations": [
    {"containerName": "app", "target": {"cpu": 2, "memory": "262144k"}},
    {"containerName": "proxy", "target": {"cpu": "25m", "memory": "64Mi"}},
    {"containerName": "off", "target": {"cpu": "1"}}]}}})";

TEST_F(Files, AVpaIsTheSameAloneInAListOrAmongDocuments) {
  const resize::Recommendation expected{
      "shop",
      "v",
      "Deployment/web",
      {{"app", {2000_mCPU, Bytes{262'144'000}}}, {"proxy", {std::nullopt, 64_MiB, true}}}};
  for (const std::string& text :
       {std::string(kVpa), "\xEF\xBB\xBF"s + kVpa, "kind: List\r\nitems:\r\n- "s + kVpa,
        "kind: Pod\n---\n"s + kVpa + "\n---\n", "["s + kVpa + "]"}) {
    EXPECT_EQ(load_recommendations(scratch_.write("vpa", text)).value(), std::vector{expected}) << text;
  }
}

TEST_F(Files, AMisspellingInAVpaDoesNotLiftItsPolicy) {
  const auto with = [this](const char* right, const char* wrong) {
    return error_of(load_recommendations(scratch_.write("vpa", absl::StrReplaceAll(kVpa, {{right, wrong}}))));
  };
  EXPECT_THAT(with("controlledValues", "controledValues"),
              HasSubstr("line 3: unknown key \"controledValues\"; did you mean controlledValues?"));
  EXPECT_THAT(with("resourcePolicy", "resourcesPolicy"), HasSubstr("did you mean resourcePolicy?"));
  EXPECT_THAT(with("\"cpu\"", "\"CPU\""), HasSubstr("did you mean cpu?"));
  EXPECT_THAT(with("\"mode", "\"\u00a0\u00a0mode"), HasSubstr("no-break"));
  EXPECT_THAT(with("RequestsOnly", "RequestOnly"), HasSubstr("expected RequestsAndLimits or RequestsOnly"));
  // As a YAML 1.1 tool rewrites a bare Off.
  EXPECT_THAT(with("\"Off\"", "false"), HasSubstr("expected Auto or Off"));
  EXPECT_THAT(with("[\"memory\"]", "memory"), HasSubstr("expected a list"));
  EXPECT_EQ(with("\"mode\"", "\"oomBumpUpRatio\": 2, \"mode\""), "ok");
}

TEST_F(Files, SomethingElseThanAVpaIsRefused) {
  EXPECT_THAT(error_of(load_recommendations(scratch_.write("table", "NAME MODE CPU\nweb Off 25m\n"))),
              HasSubstr("kubectl get vpa -o yaml"));
}

}  // namespace
}  // namespace plimsoll::kube
