#include "kube/json/interned_strings.hpp"

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

namespace reconq::detail::kube {
namespace {

// Each word ends with a space. Leaving a word out is harmless: objects just take more memory.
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

/// Each word with "f:" before it, so that the plain and the prefixed form share their bytes.
constexpr auto kMarkedWords = [] {
  std::array<char, kWords.size() + ((kWordCount + 1) * kFieldMark.size())> text{};
  char* end = std::ranges::copy(kFieldMark, text.data()).out;
  for (const char letter : kWords) {
    *end++ = letter;
    if (letter == ' ') end = std::ranges::copy(kFieldMark, end).out;
  }
  return text;
}();

}  // namespace

InternedStrings::InternedStrings() noexcept {
  static_assert(2 * kWordCount < kRoom);
  std::string_view rest(kMarkedWords.data(), kMarkedWords.size());
  while (rest != kFieldMark) {
    const std::string_view marked = rest.substr(0, rest.find(' '));
    rest.remove_prefix(marked.size() + 1);
    for (const std::string_view text : {marked.substr(kFieldMark.size()), marked}) {
      words_[++size_] = {ends_of(text), text};
      slots_[slot_of(text)] = static_cast<std::uint16_t>(size_);
    }
  }
}

const InternedStrings& InternedStrings::get() noexcept {
  static const InternedStrings words;
  return words;
}

}  // namespace reconq::detail::kube
