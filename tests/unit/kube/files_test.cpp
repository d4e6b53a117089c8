#include "agent/kube/kubeconfig.h"
#include "agent/kube/kubelet_config.h"
#include "agent/kube/vpa.h"
#include "tests/unit/support/matchers.h"
#include "tests/unit/support/scratch.h"

namespace plimsoll::kube {
namespace {

using namespace std::string_literals;

class Files : public ::testing::Test {
 protected:
  Result<Credentials> kubeconfig(const std::string& user) const {
    return load_kubeconfig(scratch_.write("kubeconfig", R"(
current-context: b
contexts: [{name: a, context: {cluster: none}}, {name: b, context: {cluster: c, user: u}}]
clusters: [{name: c, cluster: {server: "https://api:6443/", certificate-authority-data: UEVN}}]
users: [{name: u, user: )" + user + "}]"));
  }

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

TEST_F(Files, AKubeconfigGivesItsCurrentContext) {
  const auto credentials = kubeconfig("{client-certificate: me.crt, client-key: /keys/me.key}");
  ASSERT_EQ(error_of(credentials), "ok");
  EXPECT_EQ(credentials->server, "https://api:6443");
  EXPECT_EQ(credentials->authority.text, "PEM");
  EXPECT_EQ(credentials->client_certificate.file, scratch_.root() / "me.crt");
  EXPECT_EQ(credentials->client_key.file, "/keys/me.key");
}

TEST_F(Files, AKubeconfigThatCannotWorkSaysWhy) {
  EXPECT_THAT(error_of(kubeconfig("{exec: {command: login}}")), HasSubstr("`exec` is not supported"));
  EXPECT_THAT(error_of(kubeconfig("{token: [1]}")), HasSubstr("line 5: expected a single value"));
  EXPECT_THAT(error_of(load_kubeconfig(scratch_.write("empty", ""))), HasSubstr("is empty"));
  EXPECT_THAT(error_of(load_kubeconfig(scratch_.root() / "none")), HasSubstr("No such file"));
}

TEST_F(Files, SettingKubeletsHardLinesDropsItsDefaultsUnlessMerged) {
  EXPECT_EQ(kubelet_line(""), 100_MiB);
  EXPECT_EQ(kubelet_line("evictionHard: {memory.available: 10%}"), 1_GiB);
  EXPECT_EQ(kubelet_line("evictionHard: {nodefs.available: 10%}"), Bytes{});
  EXPECT_EQ(kubelet_line("evictionHard: {nodefs.available: 10%}\nmergeDefaultEvictionSettings: true"),
            100_MiB);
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
        "kind: Pod\n---\n"s + kVpa + "\n---\n"}) {
    EXPECT_EQ(load_recommendations(scratch_.write("vpa", text)).value(), std::vector{expected}) << text;
  }
}

TEST_F(Files, SomethingElseThanAVpaIsRefused) {
  EXPECT_THAT(error_of(load_recommendations(scratch_.write("table", "NAME MODE CPU\nweb Off 25m\n"))),
              HasSubstr("kubectl get vpa -o yaml"));
  EXPECT_FALSE(load_recommendations(scratch_.write("deep", std::string(100'000, '['))).ok());
}

}  // namespace
}  // namespace plimsoll::kube
