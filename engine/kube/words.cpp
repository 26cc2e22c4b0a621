#include "kube/words.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

namespace reconq::detail::kube {
namespace {

// Each ends with a space. A word that is missing only costs memory.
constexpr std::string_view kWords =
    // Metadata, and what most kinds have.
    "apiVersion kind metadata spec status name generateName namespace uid resourceVersion "
    "generation creationTimestamp deletionTimestamp deletionGracePeriodSeconds labels "
    "annotations ownerReferences finalizers controller blockOwnerDeletion managedFields "
    "manager operation time fieldsType fieldsV1 FieldsV1 subresource Update Apply conditions "
    "type reason message lastTransitionTime lastUpdateTime lastProbeTime lastHeartbeatTime "
    "observedGeneration True False Unknown Ready phase selector matchLabels matchExpressions "
    "key operator values value items default data binaryData immutable Opaque apps/v1 "
    "batch/v1 app app.kubernetes.io/name app.kubernetes.io/instance app.kubernetes.io/version "
    "app.kubernetes.io/component app.kubernetes.io/part-of app.kubernetes.io/managed-by "
    "kubectl.kubernetes.io/last-applied-configuration kubectl kubectl-client-side-apply "
    "kube-controller-manager kube-scheduler kubelet kube-system "
    // Pods.
    "Pod containers initContainers ephemeralContainers image command args workingDir ports "
    "containerPort hostPort protocol TCP UDP env envFrom valueFrom fieldRef fieldPath "
    "resourceFieldRef configMapKeyRef secretKeyRef configMapRef secretRef optional resources "
    "limits requests cpu memory ephemeral-storage resizePolicy volumeMounts mountPath subPath "
    "readOnly recursiveReadOnly Disabled livenessProbe readinessProbe startupProbe httpGet "
    "tcpSocket exec grpc path port scheme HTTP HTTPS initialDelaySeconds timeoutSeconds "
    "periodSeconds successThreshold failureThreshold lifecycle preStop postStart "
    "terminationMessagePath /dev/termination-log terminationMessagePolicy File "
    "imagePullPolicy Always IfNotPresent Never OnFailure securityContext capabilities add "
    "drop ALL privileged runAsUser runAsGroup runAsNonRoot fsGroup readOnlyRootFilesystem "
    "allowPrivilegeEscalation seccompProfile RuntimeDefault restartPolicy "
    "terminationGracePeriodSeconds activeDeadlineSeconds dnsPolicy ClusterFirst nodeSelector "
    "serviceAccountName serviceAccount automountServiceAccountToken nodeName hostNetwork "
    "hostname subdomain imagePullSecrets affinity nodeAffinity podAffinity podAntiAffinity "
    "requiredDuringSchedulingIgnoredDuringExecution "
    "preferredDuringSchedulingIgnoredDuringExecution nodeSelectorTerms matchFields "
    "podAffinityTerm labelSelector topologyKey weight topologySpreadConstraints maxSkew "
    "whenUnsatisfiable schedulerName default-scheduler tolerations effect tolerationSeconds "
    "Exists Equal NoExecute NoSchedule node.kubernetes.io/not-ready "
    "node.kubernetes.io/unreachable priority priorityClassName enableServiceLinks "
    "preemptionPolicy PreemptLowerPriority volumes projected sources serviceAccountToken "
    "expirationSeconds token configMap secret secretName downwardAPI emptyDir hostPath "
    "persistentVolumeClaim claimName defaultMode kube-root-ca.crt ca.crt metadata.name "
    "metadata.namespace /var/run/secrets/kubernetes.io/serviceaccount pod-template-hash "
    "controller-revision-hash "
    // Their status.
    "Pending Running Succeeded Failed Completed PodScheduled PodReadyToStartContainers "
    "Initialized ContainersReady Unschedulable hostIP hostIPs podIP podIPs startTime qosClass "
    "BestEffort Burstable Guaranteed containerStatuses initContainerStatuses containerID "
    "imageID state lastState running waiting terminated startedAt finishedAt exitCode ready "
    R"(started restartCount allocatedResources k:{"type":"Ready"} k:{"type":"Initialized"} )"
    R"(k:{"type":"ContainersReady"} k:{"type":"PodScheduled"} )"
    R"(k:{"type":"PodReadyToStartContainers"} )"
    // Workloads.
    "Deployment ReplicaSet StatefulSet DaemonSet Job CronJob template replicas readyReplicas "
    "availableReplicas updatedReplicas unavailableReplicas fullyLabeledReplicas strategy "
    "updateStrategy rollingUpdate RollingUpdate maxSurge maxUnavailable minReadySeconds "
    "revisionHistoryLimit progressDeadlineSeconds Available Progressing "
    "deployment.kubernetes.io/revision parallelism completions backoffLimit suspend schedule "
    // Other common kinds.
    "ConfigMap Secret Service Node Namespace Event Lease clusterIP clusterIPs ClusterIP "
    "targetPort nodePort sessionAffinity None ipFamilies ipFamilyPolicy IPv4 SingleStack "
    "internalTrafficPolicy Cluster loadBalancer ingress endpoints addresses address "
    "addressType targetRef serving terminating zone capacity allocatable nodeInfo images "
    "names sizeBytes taints podCIDR podCIDRs providerID kubernetes.io/hostname "
    "kubernetes.io/os kubernetes.io/arch topology.kubernetes.io/zone linux accessModes "
    "ReadWriteOnce storage storageClassName volumeName volumeMode involvedObject "
    "firstTimestamp lastTimestamp eventTime count source component reportingComponent "
    "reportingInstance Normal Warning rules apiGroup apiGroups verbs subjects roleRef "
    "holderIdentity leaseDurationSeconds acquireTime renewTime leaseTransitions ";

constexpr std::string_view kFieldMark = "f:";
constexpr auto kWordCount = static_cast<std::size_t>(std::ranges::count(kWords, ' '));
constexpr std::size_t kLongestWord = 64;

/// An odd number is the word before it, with the mark. It has nothing to destroy, so it also serves
/// threads that outlast main().
class Dictionary {
 public:
  Dictionary() noexcept {
    slots_.fill(kEmpty);
    char* end = text_.data();
    std::string_view rest = kWords;
    for (std::uint16_t number = 0; !rest.empty(); number += 2) {
      const std::string_view word = rest.substr(0, rest.find(' '));
      rest.remove_prefix(word.size() + 1);
      char* const start = end;
      end = std::ranges::copy(word, std::ranges::copy(kFieldMark, start).out).out;
      words_[number] = {start + kFieldMark.size(), end};
      words_[number + 1U] = {start, end};
      slots_[slot_of(word)] = number;
    }
  }

  [[nodiscard]] unsigned find(std::string_view text) const noexcept {
    const bool marked = text.starts_with(kFieldMark);
    const std::uint16_t number = slots_[slot_of(text.substr(marked ? kFieldMark.size() : 0))];
    return number == kEmpty ? kNoWord : number + (marked ? 1U : 0U);
  }

  [[nodiscard]] std::string_view word(unsigned number) const noexcept { return words_[number]; }

 private:
  static constexpr std::uint16_t kEmpty = UINT16_MAX;
  static constexpr std::size_t kSlots = 4096;
  static_assert(4 * kWordCount < kSlots);

  [[nodiscard]] std::size_t slot_of(std::string_view word) const noexcept {
    std::size_t slot = XXH3_64bits(word.data(), word.size()) % kSlots;
    while (slots_[slot] != kEmpty && words_[slots_[slot]] != word) slot = (slot + 1) % kSlots;
    return slot;
  }

  std::array<char, kWords.size() + (kWordCount * kFieldMark.size())> text_{};
  std::array<std::string_view, 2 * kWordCount> words_{};
  std::array<std::uint16_t, kSlots> slots_{};
};

const Dictionary& dictionary() noexcept {
  static const Dictionary words;
  return words;
}

}  // namespace

unsigned number_of_word(std::string_view text) noexcept {
  return text.size() < 2 || text.size() > kLongestWord ? kNoWord : dictionary().find(text);
}

std::string_view word_numbered(unsigned number) noexcept { return dictionary().word(number); }

}  // namespace reconq::detail::kube
